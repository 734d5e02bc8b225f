"""What interval arithmetic proves about a policy."""
