"""A simulator on MJX that imports JAX only when it is traced, which a cached kernel never needs."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from gpcompile.compiler.policy.interface import Interface
from gpcompile.runtime.simulator import Simulator
from gpcompile.runtime.tasks.brax.adapter import without_notices


def lazy_simulator(interface: Interface, make: Callable[[], Any], **fields: Any) -> Simulator:
    """Return a simulator that calls `make` at its first use, for an object with reset and step."""
    physics = functools.cache(make)

    @contextlib.contextmanager
    def kernel_tracing() -> Iterator[None]:
        physics()
        from gpcompile.runtime.tasks.mjx.patches import shortcuts

        with shortcuts():
            yield

    return Simulator(
        interface,
        without_notices()(lambda *arguments: physics().reset(*arguments)),
        without_notices()(lambda state, action: physics().step(state, action)),
        kernel_tracing=kernel_tracing,
        **fields,
    )
