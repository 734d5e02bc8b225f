"""Evolve tiny robot control policies and compile them to readable, checked source code."""
