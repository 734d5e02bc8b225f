"""A simulator's JAX functions as a graph of scalar operations, for any target."""
