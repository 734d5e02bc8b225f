"""First laws for legged robots in which one definition serves the left and the right."""
