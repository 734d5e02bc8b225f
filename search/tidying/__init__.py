"""Equations as an engineer would write them, at no cost to the return."""
