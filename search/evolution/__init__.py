"""Evolving graphs, by ask and tell."""
