"""Gymnasium's environments as tasks."""
