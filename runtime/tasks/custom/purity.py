"""Tracing runs `reset` and `step` once, so whatever they keep or draw in Python is frozen."""

import collections
import io
import pickle
import random
import sys
from collections.abc import Collection
from typing import Any

import jax
import numpy as np

from gpcompile.compiler.errors import InputError
from gpcompile.runtime.digests import digest

_KEY = np.zeros(2, np.uint32)
_DATA = (
    *(int, float, str, bytes, tuple, list, set, dict, collections.deque, random.Random),
    *(np.ndarray, np.generic, np.random.Generator, np.random.BitGenerator, np.random.RandomState),
)


def trace_twice(environment: Any, instance: Any, modules: Collection[str]) -> tuple[Any, str]:
    """Return the shapes of a state, and a digest of all that `reset` and `step` compute.

    `instance` is the user's object behind `environment`, and `modules` hold their code.
    """
    action = np.zeros(int(environment.action_size), np.float32)

    def trace(method: str, *arguments: Any) -> tuple[str, Any]:
        # A new function each time, or JAX would answer from its cache.
        traced = jax.jit(lambda *inputs: getattr(environment, method)(*inputs)).trace(*arguments)
        return traced.lower().as_text(), traced.out_info

    reset, first = trace("reset", _KEY)
    step, later = trace("step", first, action)
    _check_alike(first, later)
    before = _python_state(instance, modules)
    for method, arguments, expected in (("step", (first, action), step), ("reset", (_KEY,), reset)):
        again, _ = trace(method, *arguments)
        after = _python_state(instance, modules)
        changed = [name for name in before | after if before.get(name) != after.get(name)]
        if changed or again != expected:
            what = f"changes {changed[0]}" if changed else "computes something else on each call"
            raise InputError(
                f"its {method} {what}. JAX traces it only once, so that would be frozen. "
                "Keep state in State.info, and draw random numbers with jax.random."
            )
    return first, digest(reset, step)


def _python_state(instance: Any, modules: Collection[str]) -> dict[str, bytes]:
    """Pickle each of the user's variables. A counter may change no trace until much later."""

    class Snapshot(pickle.Pickler):
        def persistent_id(self, value: Any) -> int | None:
            is_data = isinstance(value, _DATA) or type(value).__module__ in modules
            return None if is_data else id(value)

    scopes = {"self.": instance}
    scopes |= {
        f"{base.__name__}.": base for base in type(instance).__mro__ if base.__module__ in modules
    }
    scopes |= {f"{name}: ": sys.modules[name] for name in modules if name in sys.modules}
    state = {}
    for prefix, scope in scopes.items():
        for name, value in list(vars(scope).items()):
            if not name.startswith("__"):
                Snapshot(file := io.BytesIO()).dump(value)
                state[prefix + name] = file.getvalue()
    return state | {"the state of np.random": pickle.dumps(np.random.get_state())}


def _check_alike(before: Any, after: Any) -> None:
    first, later = (
        {jax.tree_util.keystr(path): f"{leaf.dtype}{list(leaf.shape)}" for path, leaf in leaves}
        for leaves in map(jax.tree.leaves_with_path, (before, after))
    )
    for place in first | later:
        if first.get(place) != later.get(place):
            raise InputError(
                f"state{place} is {first.get(place, 'missing')} after reset, but "
                f"{later.get(place, 'missing')} after step. Both must return the same structure."
            )
