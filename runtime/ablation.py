"""MOVING: until its callers import from judging."""

from gpcompile.runtime.judging.ablation import Ablation, Loss  # noqa: F401
