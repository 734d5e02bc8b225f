"""First laws that are derived from the model of a task."""
