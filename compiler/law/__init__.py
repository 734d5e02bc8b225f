"""A law as a tree: its parser, its printer, and its meaning as a graph."""
