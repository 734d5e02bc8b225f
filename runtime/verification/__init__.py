"""Holding controllers against the interpreter, and policies against each other."""
