"""Moved to laws.py."""

from gpcompile.compiler.policy.laws import comments_in

__all__ = ["comments_in"]
