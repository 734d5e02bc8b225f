"""Brax's own tasks."""
