"""Conditions as each episode meets them, written once for NumPy and JAX."""
