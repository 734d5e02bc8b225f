"""A policy as LaTeX and as pictures."""
