"""Playing an episode, and keeping what it takes to draw it."""
