"""A user's own Brax environment as a task."""
