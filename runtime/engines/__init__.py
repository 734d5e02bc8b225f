"""Engines run policies on tasks."""
