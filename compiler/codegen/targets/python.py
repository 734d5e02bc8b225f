"""The JAX and NumPy targets: one Python file that needs only its array library."""

import math
import runpy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.codegen.expressions import Language, float_literal
from gpcompile.compiler.codegen.line_breaks import WIDTH, pack_lists
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.targets.base import ControllerOutput, Target, template_context
from gpcompile.compiler.codegen.targets.named import MISWIRED, first_fault, readings_for
from gpcompile.compiler.codegen.wrapping import find_angles
from gpcompile.compiler.errors import CheckError
from gpcompile.compiler.policy.interface import Interface, names_of
from gpcompile.compiler.templating import fill


def _literal(xp: str, value: float) -> str:
    if not math.isfinite(value):
        return f"{'-' * (value < 0)}{xp}.{abs(value)}"
    if xp == "np" and abs(value) > 3e38:
        return f"np.float32({float_literal(value)})"  # NumPy 1 would widen the arithmetic for it
    return float_literal(value)


def _render(name: str, xp: str, listing: Listing, file_name: str) -> dict[str, str]:
    import black  # a third of the time of an export, which C does not need

    language = Language(
        pick=lambda spelling: spelling.array.replace("jnp.", f"{xp}."),
        literal=partial(_literal, xp),
        prefix="",
        cast=f"{xp}.float32",  # Python would compute with a bare constant in doubles, or raise
        pass_cells=lambda cells: [listing.plan.words["state"], *map(repr, cells)],
    )
    ports = listing.ports
    interface = listing.interface
    signals = names_of([*interface.observations, *interface.actions])
    context = template_context(listing, language, f"{xp}.clip")
    context["renamed"] = signals != tuple(x.name for x in (*ports.observations, *ports.actions))
    source = fill(f"controllers/{name}.py.jinja", **context)
    mode = black.Mode(target_versions={black.mode.TargetVersion.PY310}, line_length=WIDTH)
    return {file_name: pack_lists(black.format_str(source, mode=mode))}


def _run(run: Callable[..., Any], path: Path, *arguments: Any) -> Any:
    try:
        return run(runpy.run_path(str(path)), *arguments)
    except CheckError:
        raise
    except (Exception, SystemExit) as error:  # an edited file can raise anything
        raise CheckError(f"it does not run: {type(error).__name__}: {error}") from None


def _require(module: dict[str, Any], *names: str) -> None:
    if missing := [name for name in names if name not in module]:
        raise CheckError(f"it has no function {missing[0]}.")


def _prepare_call(module: dict[str, Any], verb: str) -> Callable[..., Any]:
    """Return a function of batches that gives the results of the plain and the checked function."""
    _require(module, verb, f"{verb}_checked", "self_test")

    def both(*batches: Any) -> Any:
        return module[verb](*batches), module[f"{verb}_checked"](*batches)

    if "jnp" not in module:
        return both
    import jax

    return jax.jit(jax.vmap(both))


def _run_module(
    module: dict[str, Any], interface: Interface, observations: NDArray[np.float32]
) -> ControllerOutput:
    call = _prepare_call(module, "act")
    plain, (actions, ok) = call(observations)
    plain, actions, ok = map(np.asarray, (plain, actions, ok))
    shape = (len(observations), len(interface.actions))
    if actions.shape != shape or actions.dtype != np.float32 or ok.shape != shape[:1]:
        raise CheckError(f"it returns {actions.dtype} {actions.shape}, not float32 {shape}.")
    # Where the two differ, act is the one to judge: it is what drives the robot.
    agree = np.array_equal(plain, actions)
    _reuse_in_self_test(module, "act_checked", call, len(observations))
    return ControllerOutput(plain, ok, _first_fault(module, interface, agree))


def _run_steps(
    module: dict[str, Any], interface: Interface, cells: list[str], singles: Any, sequences: Any
) -> ControllerOutput:
    _require(module, "initial_state")
    call = _prepare_call(module, "step")
    rows = []
    oks = []
    agree = True
    # All calls have one shape, so that JAX compiles once.
    _, width, size = sequences.shape
    batches = np.resize(singles, (-(-len(singles) // width), width, singles.shape[1]))
    first = np.tile(module["initial_state"](), (width, 1))
    steps = [*((x[:, :size], x[:, size:]) for x in batches), (sequences[0], first)]
    state = first
    for observation, given in [*steps, *((x, None) for x in sequences[1:])]:
        (actions, state), (*checked, ok) = call(observation, state if given is None else given)
        rows.append(np.hstack([actions, state]))
        oks.append(np.asarray(ok))
        agree &= np.array_equal(rows[-1], np.hstack(checked))
    table = np.vstack(rows)
    shape = (width, len(interface.actions) + len(cells))
    if rows[0].shape != shape or table.dtype != np.float32:
        raise CheckError(f"it returns {table.dtype} {rows[0].shape} in all, not float32 {shape}.")
    _reuse_in_self_test(module, "step_checked", call, width)
    kept = np.r_[: len(singles), len(batches) * width : len(table)]
    return ControllerOutput(
        table[kept], np.hstack(oks)[kept], _first_fault(module, interface, agree)
    )


def _reuse_in_self_test(module: dict[str, Any], name: str, call: Any, width: int) -> None:
    """Give the self-test the function that is compiled for batches of this width.

    Called directly, JAX would compile each operation apart, which takes longer than all the rest.
    """

    def checked(*arguments: Any) -> list[Any]:
        batches = (np.tile(np.array(x, np.float32), (width, 1)) for x in arguments)
        return [np.asarray(result)[0] for result in call(*batches)[1]]

    if "jnp" in module:
        module["self_test"].__globals__.update({name: checked, "jnp": np})


def _first_fault(module: dict[str, Any], interface: Interface, agree: bool) -> str | None:
    expected = {
        "OBSERVATIONS": names_of(interface.observations),
        "ACTIONS": names_of(interface.actions),
        "PERIOD": interface.period,
    }
    for name, value in expected.items():
        if module.get(name) != value:
            return f"its {name} is {module.get(name)!r}, but the policy's is {value!r}."
    if not agree:
        return "its checked and its plain function return different actions."
    try:
        module["self_test"]()
    except AssertionError as error:
        return f"its self-test fails: {error}"
    return None


def _check_named(module: dict[str, Any], listing: Listing, rows: NDArray[np.float32]) -> str | None:
    """Check the named functions, with a stand-in for the checked function that they call."""
    verb = "step" if listing.cells else "act"
    ports = listing.ports
    passed = []
    _require(module, f"{verb}_named", "in_envelope", "in_envelope_named")
    readings, seen, called = readings_for(listing, rows)
    actions = np.random.default_rng(0).normal(size=(len(rows), len(ports.actions))).astype("f")
    state = [np.ones(len(listing.cells), np.float32)] if listing.cells else []
    ok = np.arange(len(rows)) % 2 == 0

    def stand_in(observation: Any, *state: Any) -> Any:
        passed.append(observation)
        return actions, *(x + 1 for x in state), ok

    def probe(readings: Any, seen: Any) -> Any:
        named = {x.name: readings[:, k] for k, x in enumerate(ports.observations)}
        inside = module["in_envelope"](seen), module["in_envelope_named"](**named)
        return module[f"{verb}_named"](*state, **named), passed[-1], inside

    module[f"{verb}_named"].__globals__[f"{verb}_checked"] = stand_in
    if "jnp" in module:
        import jax

        probe = jax.jit(probe)
    (commands, *rest), given, inside = probe(readings, seen)
    # Adding turns rounds as the larger of the two angles does.
    reaches = {angle.place: angle.reach for angle in find_angles(listing)}
    room = np.array([1e-6 * reaches.get(k, 1e-24) for k in listing.used])
    used = listing.used
    wanted = [*(x + 1 for x in state), ok]
    if not (
        commands.keys() == {x.name for x in ports.actions}
        and np.allclose(np.asarray(given)[:, used], called[:, used], 1e-6, room, equal_nan=True)
        and all(np.array_equal(*pair) for pair in zip(rest, wanted, strict=True))
    ):
        return MISWIRED
    sent = np.column_stack([commands[x.name] for x in ports.actions])
    return first_fault(listing, seen, actions, sent, *inside)


def _target(name: str, xp: str) -> Target:
    render = partial(_render, name, xp)
    signature = rf"^import \S+ as {xp}$"
    return Target(
        name,
        ".py",
        "# {}",
        render,
        partial(_run, _run_module),
        partial(_run, _run_steps),
        signature=signature,
        libraries=("jax", "numpy"),
        check_named=partial(_run, _check_named),
    )


JAX = _target("jax", "jnp")
NUMPY = _target("numpy", "np")
