"""Policies as data: their sources, their reduction to a graph, and their files."""
