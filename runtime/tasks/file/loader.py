"""From a task file to a task. Every fault in the file or its model shows here, before a compile."""

import functools
import os
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from msgspec.structs import replace

from gpcompile.compiler.errors import InputError, located
from gpcompile.compiler.files import relative_path
from gpcompile.compiler.ir.graph import inputs_read, prune
from gpcompile.compiler.limits import MAX_SUBSTEPS, check_count
from gpcompile.compiler.policy.conditions import locate_condition_errors
from gpcompile.compiler.policy.interface import Interface, rests_of
from gpcompile.compiler.policy.validation import validate_interface
from gpcompile.runtime.conditions.factors import subject_of
from gpcompile.runtime.conditions.setup import Setup, Subject
from gpcompile.runtime.digests import digest, toolchain_digest
from gpcompile.runtime.simulator import Simulator
from gpcompile.runtime.tasks.brax.adapter import without_notices
from gpcompile.runtime.tasks.file.actions import add_actuators, motors_of
from gpcompile.runtime.tasks.file.equations import read_equations
from gpcompile.runtime.tasks.file.lazy import lazy_simulator
from gpcompile.runtime.tasks.file.model import Draft, read_model, timestep_for
from gpcompile.runtime.tasks.file.on_mujoco import MujocoStepper
from gpcompile.runtime.tasks.file.quantities import Quantities
from gpcompile.runtime.tasks.file.scenario import Scenario
from gpcompile.runtime.tasks.file.schema import TaskFile, whole_steps
from gpcompile.runtime.tasks.file.start import keyframe_data, read_start, with_filters_settled
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.mujoco.names import part_names
from gpcompile.runtime.tasks.mujoco.obstacles import obstacle_of
from gpcompile.runtime.tasks.task import ROBOT_MEMORY, MujocoRecipe, Task, TaskVersion, Varying
from gpcompile.runtime.tasks.trust import file_digest

_TRIED_STARTS = 16


def load(path: Path, backend: str) -> Task:
    file = TaskFile(path)
    with located(path), mujoco_warnings():
        draft, scenario = _scenario_of(file)
        interface = Interface(
            task=relative_path(path, Path()),
            backend=backend,
            period=scenario.period,
            observations=tuple(
                replace(observation, hold=file.observations[observation.name].hold)
                for observation in scenario.equations.observations
            ),
            actions=scenario.motors.signals,
        )
        validate_interface(interface)
        _try_out(file, scenario)
    model = scenario.model
    steps = file.steps
    monitor = scenario.equations.monitor
    addresses = scenario.fields_read().get("sensordata", [])
    obstacle = obstacle_of(model, np.searchsorted(model.sensor_adr, addresses, "right") - 1)
    computed = digest(digest_model(model), as_plain(_drop_spelling(scenario)[1:-1]), steps)
    files = {
        relative_path(source, path.parent): file_digest(source) for source in (path, *draft.files)
    }
    drawn = functools.cache(lambda: draft_model(file, looks=True)[1])

    def subject() -> Subject:
        commands = {name: (draw.low, draw.high) for name, draw in file.commands.items()}
        return replace(subject_of(model, scenario.substeps, part_names(model)), commands=commands)

    def under(setup: Setup) -> dict[str, Any]:
        varied = scenario._replace(setup=setup)
        simulator = _simulator(interface, varied, steps).with_fingerprint(computed + setup.identity)
        stepper = functools.partial(MujocoStepper, varied)
        return {
            "simulator": None if obstacle else simulator,
            "mujoco": MujocoRecipe(stepper, obstacle, drawn, mujoco.mj_sizeModel(model), varied),
        }

    task = Task(
        summary=f"A task on {os.path.basename(file.settings.model)}",
        interface=interface,
        periods={backend: scenario.period},
        usual_backend=backend,
        timed=scenario.is_timed(),
        libraries=("mujoco", "llvmlite"),
        varying=Varying(subject, under),
        episode_steps=steps,
        memory=ROBOT_MEMORY,
        version=TaskVersion(
            files,
            digest(computed, file.conditions, interface.observations, file.settings.pass_rate),
            toolchain_digest(),
        ),
        objective=file.objective,
        requirements=monitor.requirements,
        loop_requirements=monitor.loop_requirements,
        pass_rate=file.settings.pass_rate,
        fails=scenario.equations.fails,
    )
    with locate_condition_errors(path):
        return task.under(file.conditions)


def draft_model(file: TaskFile, looks: bool = False) -> tuple[Draft, Any, int]:
    """Return the draft, the compiled model, and how many of its actuators are the model's own."""
    settings = file.settings
    with file.at("model"):
        path = file.path.parent / settings.model.replace("\\", "/")
        draft = read_model(path, settings.free, settings.floor, settings.self_collision, looks)
        draft.spec.option.timestep = settings.timestep or timestep_for(draft, settings.period)
        model = draft.compile()
        if model.nu != len(draft.spec.actuators):
            raise InputError(f"{path} has an actuator with several inputs, which is not supported.")
    return draft, draft.compile() if add_actuators(file, draft, model) else model, model.nu


def _scenario_of(file: TaskFile) -> tuple[Draft, Scenario]:
    draft, model, model_actuators = draft_model(file)
    period = file.settings.period
    quantities = Quantities(model)
    commands = []
    with file.at("period"):
        substeps = whole_steps("the period", period, "time steps", model.opt.timestep)
        check_count("time steps in a period", substeps, 1, MAX_SUBSTEPS)
    for name, draw in file.commands.items():
        with file.at("commands", name):
            commands.append(
                (draw, max(1, round(min(draw.every / period, 1e9))) if draw.every else 0)
            )
    data = keyframe_data(file, model)
    start = read_start(file, quantities, data, is_urdf=bool(draft.joint_limits))
    for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_tendon, mujoco.mj_transmission):
        stage(model, data)
    # A keyframe that leaves out ctrl has zeros there, which would pull every servo off its pose.
    keyed = any(
        key.name == file.settings.keyframe and len(key.ctrl) and data.ctrl.any()
        for key in draft.spec.keys
    )
    motors = motors_of(file, draft, model, data, model_actuators if keyed else 0)
    start = with_filters_settled(start, model, data, motors.rest)
    equations = read_equations(file, quantities, motors)
    return draft, Scenario(model, period, substeps, start, motors, commands, equations)


def _try_out(file: TaskFile, scenario: Scenario) -> None:
    stepper = MujocoStepper(scenario)
    count = _TRIED_STARTS if scenario.model.nv < 500 else 2
    observations = stepper.reset(np.arange(count, dtype=np.uint64), 2)
    first = stepper.outputs
    names = [
        ("observations", observation.name) for observation in scenario.equations.observations
    ] + [(file.objective,)]
    for keys, values in zip(names, [*observations.T, first["reward"]], strict=True):
        if len(wrong := values[~np.isfinite(values)]):
            with file.at(*keys):
                raise InputError(f"{keys[-1]} is {wrong[0]} at the start, but must be finite.")
    step = stepper.step(
        np.tile(np.array(rests_of(scenario.motors.signals), np.float32), (count, 1))
    )
    if step.diverged.all():
        raise InputError("the simulation diverges in its first step. Try a shorter timestep.")
    if ((first["fails"] > 0) & step.over).all():
        with file.at("fails"):
            raise InputError("fails is true from the start, so every episode would end at once.")
    _check_requirements(file, scenario, first)


def _check_requirements(file: TaskFile, scenario: Scenario, first: dict[str, Any]) -> None:
    """Refuse those that could not be measured. `first` has the equations' outputs at the start."""
    monitor, readings = scenario.equations.monitor, scenario.equations.readings
    for k, requirement in enumerate(monitor.requirements):
        if requirement.summary == "overshoot" and (first["signal"] == first["goal"])[:, k].all():
            goal = prune(monitor.graph.nodes, [monitor.nodes_of("goal")[k]])[0]
            if all(readings[place][0] == "command" for place in inputs_read(goal)):
                with file.at("requirements", requirement.name):
                    raise InputError(
                        f"{requirement.signal} starts at its goal, so there is no step to "
                        "overshoot. Move the start or the goal, or limit the peak of the error."
                    )
    if monitor.loop_requirements:
        from gpcompile.runtime.linear.gaits import why_never_rests  # which builds on this folder

        if reason := why_never_rests(scenario):
            requirement = monitor.loop_requirements[0]
            with file.at("requirements", requirement.name):
                raise InputError(
                    f"{requirement.measure} needs a loop that comes to rest, but {reason}"
                )


def digest_model(model: Any) -> str:
    """Digest a model without the paths of its assets, which change with the folder."""
    fields = [name for name in dir(model) if not name.startswith("_") and "path" not in name]
    arrays = [getattr(model, name) for name in fields]
    options = [getattr(model.opt, name) for name in dir(model.opt) if not name.startswith("_")]
    return digest(*(array.tobytes() for array in arrays if isinstance(array, np.ndarray)), options)


def _drop_spelling(scenario: Scenario) -> Scenario:
    """Return the scenario without the user's spelling of `fails` and of the requirements."""
    equations = scenario.equations
    monitor = scenario.equations.monitor
    of_episode, of_loop = (
        tuple(replace(requirement, text="", signal="") for requirement in requirements)
        for requirements in (monitor.requirements, monitor.loop_requirements)
    )
    monitor = monitor._replace(requirements=of_episode, loop_requirements=of_loop)
    return scenario._replace(equations=equations._replace(fails=(), monitor=monitor))


def as_plain(value: Any) -> Any:
    if isinstance(value, dict):
        return as_plain(list(value.items()))
    if isinstance(value, list | tuple | np.ndarray):
        return [as_plain(item) for item in value]
    return repr(value)


def _simulator(interface: Interface, scenario: Scenario, steps: int) -> Simulator:
    def make() -> Any:
        with without_notices():
            from gpcompile.runtime.tasks.file.on_mjx import MjxTask

        return MjxTask(scenario)

    return lazy_simulator(
        interface,
        make,
        episode_steps=steps,
        model=lambda: scenario.model,
        added_metrics=scenario.metrics,
    )
