"""Conditions on an environment of Brax or Playground, whose own code stays as it is.

Sensors wrap the environment. The rest acts where it hands its ctrl to the physics.
"""

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.policy.conditions import FACTORS, OF_SENSORS
from gpcompile.compiler.policy.interface import rests_of
from gpcompile.runtime.conditions.setup import Setup, Subject
from gpcompile.runtime.digests import load_or_make
from gpcompile.runtime.metrics import Outcome
from gpcompile.runtime.patching import patched, patched_attribute
from gpcompile.runtime.simulator import EnvState, Simulator
from gpcompile.runtime.tasks.task import Varying

_ON_PHYSICS = ("delay", *FACTORS, "push", "jitter", "added_mass")
_IGNORED = {
    "generalized": ("joint_friction",),
    **dict.fromkeys(
        ("spring", "positional"), ("mass", "damping", "joint_friction", "jitter", "added_mass")
    ),
}
# Takes the physics' state, its model, the ctrl, and a function for one time step of all three.
_Hook = Callable[[Any, Any, Any, Callable[[Any, Any, Any], Any]], Any]


class _Varied(NamedTuple):
    inner: EnvState  # with the true observation
    key: Any
    parameters: Any
    steps: Any
    factors: dict[str, Any]
    queue: Any  # of delayed ctrls
    sensors: Any  # their memory


def varying_of(
    simulator: Simulator, environment: Callable[[], Any], known: bool = False
) -> Varying:
    """Return how conditions apply to an environment.

    Only a `known` environment gets parameters unasked. A user's may need a constant model.
    """

    def subject() -> Subject:
        described = load_or_make(
            simulator.fingerprint, Subject, lambda: _subject(simulator, environment())
        )
        givable = [kind for kind in described.givable if known and kind not in described.refusals]
        return replace(described, givable=givable)

    return Varying(
        functools.cache(subject),
        lambda setup: {"simulator": _apply_conditions(simulator, environment, setup)},
    )


def _subject(simulator: Simulator, environment: Any) -> Subject:
    from gpcompile.runtime.conditions.factors import subject_of
    from gpcompile.runtime.tasks.mujoco.names import part_names

    unwrapped = environment.unwrapped
    model = simulator.model()
    substeps = getattr(unwrapped, "_n_frames", None) or getattr(unwrapped, "n_substeps", None)
    if model is None or not substeps or not _steps_plainly(simulator, environment, substeps):
        cause = "its step does not hand its ctrl once to pipeline_step or to mjx_env.step"
        return Subject(1, {}, {}, dict.fromkeys(_ON_PHYSICS, cause))
    subject = subject_of(model, substeps, part_names(model))
    backend = _backend(environment)
    cause = f"the {backend} backend does not simulate it as the model says; use mjx"
    refusals = subject.refusals | dict.fromkeys(_IGNORED.get(backend, ()), cause)
    # The environment's own reset fills its state, so a start cannot be put in afterwards.
    return replace(subject, refusals=refusals, start={})


def _backend(environment: Any) -> str:
    return str(getattr(environment.unwrapped, "_backend", "mjx"))


def _steps_plainly(simulator: Simulator, environment: Any, substeps: int) -> bool:
    import jax

    def first_ctrl(arguments: Any) -> Any:
        return _ctrl_at_rest(simulator, environment, simulator.reset(*arguments), substeps)

    try:
        jax.eval_shape(first_ctrl, simulator.inputs.unpack(np.zeros((), np.uint64)))
    except (InputError, jax.errors.UnexpectedTracerError):  # as from inside a loop of its own
        return False
    return True


@contextlib.contextmanager
def _hook_physics(environment: Any, substeps: int, hook: _Hook) -> Iterator[None]:
    from brax.envs import PipelineEnv
    from mujoco import mjx

    calls = []

    def on_brax(env: Any, state: Any, ctrl: Any) -> Any:
        calls.append(env._n_frames)
        return hook(
            state,
            env.sys,
            ctrl,
            lambda physics, sys, ctrl: env._pipeline.step(sys, physics, ctrl, env._debug),
        )

    def on_playground(model: Any, data: Any, action: Any, n_substeps: int = 1) -> Any:
        calls.append(n_substeps)
        return hook(
            data, model, action, lambda data, model, ctrl: mjx.step(model, data.replace(ctrl=ctrl))
        )

    is_brax = isinstance(environment.unwrapped, PipelineEnv)
    with patched(pipeline_step=on_brax) if is_brax else patched(playground_step=on_playground):
        yield
    if calls != [substeps]:
        raise InputError("its step does not run its physics once, as conditions need.")


def _ctrl_at_rest(simulator: Simulator, environment: Any, state: EnvState, substeps: int) -> Any:
    import jax.numpy as jnp

    sent = []

    def note(physics: Any, model: Any, ctrl: Any, step: Any) -> Any:
        sent.append(ctrl)
        return physics

    with _hook_physics(environment, substeps, note):
        simulator.step(state, jnp.float32(np.array(rests_of(simulator.interface.actions))))
    return jnp.asarray(sent[0], jnp.float32) + 0


def _apply_conditions(
    simulator: Simulator, environment: Callable[[], Any], setup: Setup
) -> Simulator:
    on_physics = bool(setup.places.keys() - OF_SENSORS)

    def observe(varied: _Varied) -> EnvState:
        import jax.numpy as jnp

        episode = varied.key, varied.parameters, varied.steps
        observation, sensors = setup.sense(jnp, *episode, varied.inner.observation, varied.sensors)
        return EnvState(observation, varied._replace(sensors=sensors))

    def reset(key: Any, stated: Any, start: Any) -> EnvState:
        import jax.numpy as jnp

        parameters = setup.draw(jnp, key, stated)
        factors = {}
        queue = None
        unwrapped = environment().unwrapped
        with contextlib.ExitStack() as stack:
            if on_physics:
                from gpcompile.runtime.conditions.on_mjx import drawn_factors, resting_queue

                factors = drawn_factors(setup, simulator.model(), parameters)
            if factors and hasattr(unwrapped, "sys"):  # Brax keeps a mass matrix from its reset on
                scaled = _scale_model(environment(), unwrapped.sys, factors)
                stack.enter_context(patched_attribute(unwrapped, "sys", scaled))
            inner = simulator.reset(key, stated, start)
        if on_physics:
            rest = _ctrl_at_rest(simulator, environment(), inner, setup.substeps)
            queue = resting_queue(setup, rest)
        sensors = jnp.zeros(setup.sensor_cells)
        return observe(_Varied(inner, key, parameters, jnp.uint32(0), factors, queue, sensors))

    def step(state: EnvState, action: Any) -> tuple[EnvState, Outcome]:
        import jax.numpy as jnp

        varied = state.data
        queues = [state.data.queue]

        def vary(physics: Any, model: Any, ctrl: Any, one: Any) -> Any:
            from gpcompile.runtime.conditions.on_mjx import delayed_steps, with_jitter

            model = _scale_model(environment(), model, varied.factors)
            model = with_jitter(setup, model, varied.key, varied.parameters, varied.steps)
            if "push" in setup.places:
                kick = setup.kick(jnp, varied.key, varied.parameters, varied.steps)
                physics = _push(physics, simulator.model(), kick)
            physics, queue = delayed_steps(
                setup,
                varied.parameters,
                varied.queue,
                ctrl,
                physics,
                lambda data, applied: one(data, model, applied),
            )
            queues.append(queue)
            return physics

        with (
            _hook_physics(environment(), setup.substeps, vary)
            if on_physics
            else contextlib.nullcontext()
        ):
            inner, outcome = simulator.step(varied.inner, action)
        return observe(
            varied._replace(inner=inner, steps=varied.steps + 1, queue=queues[-1])
        ), outcome

    return simulator.derive(
        "varied", reset=reset, step=step, poses=lambda data: simulator.poses(data.inner.data)
    )


def _scale_model(environment: Any, model: Any, factors: dict[str, Any]) -> Any:
    """Apply the factors to a model.

    Brax's own backends read their own copies of MuJoCo's fields.
    """
    from gpcompile.runtime.conditions.on_mjx import scale_model

    if _backend(environment) == "mjx":
        return scale_model(model, factors)
    twins = {"geom_friction": factors["geom_friction"]} if "geom_friction" in factors else {}
    if "body_mass" in factors:
        twins["link.inertia.mass"] = mass = factors["body_mass"][1:]
        twins["link.inertia.i"] = mass[:, None, None]
        twins["link.invweight"] = factors["body_invweight0"][1:, 0]
        twins["dof.invweight"] = factors["dof_invweight0"]
    if "dof_damping" in factors:
        twins["dof.damping"] = factors["dof_damping"]
    if (strength := factors.get("actuator_gainprm")) is not None:
        twins |= {f"actuator.{name}": strength[:, 0] for name in ("gain", "bias_q", "bias_qd")}
        twins["actuator.force_range"] = strength[:, :1]
    return model.tree_replace(
        {field: operator.attrgetter(field)(model) * factor for field, factor in twins.items()}
    )


def _push(physics: Any, model: Any, kick: Any) -> Any:
    import jax.numpy as jnp

    from gpcompile.runtime.conditions.factors import free_dof

    dof = free_dof(model) or 0
    changes = {
        field: getattr(physics, field).at[dof : dof + 2].add(kick)
        for field in ("qvel", "qd")
        if hasattr(physics, field)
    }
    if hasattr(physics, "xd_i"):  # in maximal coordinates, each link has a velocity of its own
        moved = model.body_rootid[1:, None] == model.body_rootid[model.dof_bodyid[dof]]
        for name in ("xd", "xd_i"):
            motion = getattr(physics, name)
            changes[name] = motion.replace(vel=motion.vel + moved * jnp.append(kick, 0))
    return physics.replace(**changes)
