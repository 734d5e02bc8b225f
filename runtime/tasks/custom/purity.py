"""Tracing runs `reset` and `step` once, so whatever they keep or draw in Python is frozen."""

import collections
import hashlib
import pickle
import random
import re
import sys
from collections.abc import Collection, Iterator
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

from gpcompile.compiler.errors import InputError
from gpcompile.runtime.digests import digest

_KEY = np.zeros(2, np.uint32)
_DEPTH = 4  # of containers inside an attribute
_GENERATORS = np.random.Generator | np.random.RandomState | random.Random


def traced_twice(environment: Any, own: Any, modules: Collection[str]) -> tuple[Any, str]:
    """The shapes of a state, and a digest of all that `reset` and `step` compute.

    `own` is the user's object behind `environment`, and `modules` hold their code.
    """
    action = np.zeros(int(environment.action_size), np.float32)

    def trace(method: str, *arguments: Any) -> tuple[str, Any]:
        # A new function each time, or JAX would answer from its cache.
        tracer = jax.make_jaxpr(lambda *x: getattr(environment, method)(*x), return_shape=True)
        jaxpr, shapes = tracer(*arguments)
        return jaxpr_digest(jaxpr), shapes

    reset, first = trace("reset", _KEY)
    step, later = trace("step", first, action)
    _check_alike(first, later)
    alive: list[Any] = []  # so that no id is used twice
    before = _python_state(own, modules, alive)
    for method, arguments, expected in (("step", (first, action), step), ("reset", (_KEY,), reset)):
        again, after = trace(method, *arguments)[0], _python_state(own, modules, alive)
        changed = [name for name in before | after if before.get(name) != after.get(name)]
        if changed or again != expected:
            what = f"changes {changed[0]}" if changed else "computes something else on each call"
            raise InputError(
                f"its {method} {what}. JAX traces it only once, so that would be frozen. "
                "Keep state in State.info, and draw random numbers with jax.random."
            )
    return first, digest(reset, step)


def jaxpr_digest(jaxpr: ClosedJaxpr) -> str:
    hashed = hashlib.sha256()
    for part in _parts(jaxpr, {}):
        hashed.update(part + b"\0")
    return hashed.hexdigest()


def _parts(value: Any, seen: dict[int, int]) -> Iterator[bytes]:
    """A printed jaxpr would leave out its arrays. A function that is called again is named."""
    if isinstance(value, ClosedJaxpr):
        yield from _parts((value.consts, value.jaxpr), seen)
    elif isinstance(value, Jaxpr) and id(value) in seen:
        yield b"as %d" % seen[id(value)]
    elif isinstance(value, Jaxpr):
        seen[id(value)] = len(seen)
        yield from _equations(value, seen)
    elif isinstance(value, list | tuple):
        yield b"%d" % len(value)
        for item in value:
            yield from _parts(item, seen)
    elif hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, type):
        keys = jax.numpy.issubdtype(value.dtype, jax.dtypes.prng_key)
        array = np.asarray(jax.random.key_data(value) if keys else value)
        yield f"{array.dtype}{array.shape}".encode() + array.tobytes()
    else:
        yield re.sub(r"0x[0-9a-f]+", "", repr(value)).encode()


def _equations(jaxpr: Any, seen: dict[int, int]) -> Iterator[bytes]:
    numbers: dict[Any, int] = {}

    def atoms(variables: Any) -> list[Any]:
        return [
            x.val if isinstance(x, Literal) else f"{numbers.setdefault(x, len(numbers))}{x.aval}"
            for x in variables
        ]

    yield from _parts(atoms([*jaxpr.constvars, *jaxpr.invars]), seen)
    for equation in jaxpr.eqns:
        variables = atoms([*equation.invars, *equation.outvars])
        yield from _parts(
            (equation.primitive.name, variables, sorted(equation.params.items())), seen
        )
    yield from _parts(atoms(jaxpr.outvars), seen)


def _python_state(own: Any, modules: Collection[str], alive: list[Any]) -> dict[str, Any]:
    def frozen(value: Any, depth: int) -> Any:
        alive.append(value)
        if isinstance(value, int | float | str | np.generic | None):
            return repr(value)
        if isinstance(value, np.ndarray):
            return value.tobytes()
        if isinstance(value, _GENERATORS):
            return pickle.dumps(value)
        if depth and isinstance(value, dict):
            return [frozen(x, depth - 1) for x in (*value, *value.values())]
        if depth and isinstance(value, list | tuple | set | collections.deque):
            return [frozen(x, depth - 1) for x in value]
        if depth and type(value).__module__ in modules and hasattr(value, "__dict__"):
            return frozen(vars(value), depth - 1)
        return id(value)

    scopes: dict[str, Any] = {
        f"{x.__name__}.": x for x in type(own).__mro__ if x.__module__ in modules
    }
    scopes |= {f"{name}: ": sys.modules[name] for name in modules if name in sys.modules}
    state = {
        prefix + name: frozen(value, _DEPTH)
        for prefix, scope in {"self.": own, **scopes}.items()
        for name, value in vars(scope).items()
        if not name.startswith("__")
    }
    return state | {"the state of np.random": pickle.dumps(np.random.get_state())}


def _check_alike(before: Any, after: Any) -> None:
    first, later = (
        {jax.tree_util.keystr(path): f"{x.dtype}{list(x.shape)}" for path, x in leaves}
        for leaves in map(jax.tree.leaves_with_path, (before, after))
    )
    for place in first | later:
        if first.get(place) != later.get(place):
            raise InputError(
                f"state{place} is {first.get(place, 'missing')} after reset, but "
                f"{later.get(place, 'missing')} after step. Both must return the same structure."
            )
