"""Moved to `search/laws/to_genome.py`."""

from gpcompile.search.laws.to_genome import equations_of, source_of, with_finite_constants

__all__ = ["equations_of", "source_of", "with_finite_constants"]
