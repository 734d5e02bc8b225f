"""MOVING: until its callers import from judging."""

from gpcompile.runtime.judging.edits import NOTHING  # noqa: F401
from gpcompile.runtime.judging.edits import EditTests as Judge  # noqa: F401
