"""Evolve tiny robot control policies and compile them to readable, checked source code."""

import lazy_loader

# Each name is loaded on first use, so that a command pays only for the libraries it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
