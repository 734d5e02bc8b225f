"""An exported C controller on one of five robots, in a loop that never imports gpcompile.

python benchmarks/plain_mujoco.py CONTROLLER.c furuta|quadrotor|balancer|beam|upkie

Each robot's starts, sensors and conditions are restated here from its task file.
`--times 10` plays ten times the episode's length.
"""

import argparse
import ctypes
import json
import subprocess
import tempfile
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

ROBOTS = Path(__file__).parents[1] / "examples/robots"
UPKIE = Path(__file__).parent / "robots/upkie_description/urdf/upkie.urdf"
PERIOD, LAST = 0.01, 300


class Furuta:
    """It must be upright within 0.2 rad for the last 3 s."""

    rest, calls = 0.0, 800

    def __init__(self, rng):
        self.model = model = mujoco.MjModel.from_xml_path(str(ROBOTS / "furuta.xml"))
        weigh(model, rng, 0.9, 1.1)
        model.dof_frictionloss *= rng.uniform(0.5, 1.5, 2)
        self.data = mujoco.MjData(model)
        self.data.qpos = rng.uniform(-0.1, 0.1, 2)

    def sense(self, rng):
        return np.round(self.data.qpos / 0.003068) * 0.003068

    def error(self):
        return np.inf if abs(self.data.qpos[0]) > 2.2 else np.arccos(-np.cos(self.data.qpos[1]))

    def passes(self, errors):
        return errors[-LAST:].max() < 0.2


class Quadrotor:
    """It must end within 3 cm of the goal."""

    rest, calls = 1.84, 800

    def __init__(self, rng):
        self.model = model = mujoco.MjModel.from_xml_path(str(ROBOTS / "quadrotor.xml"))
        weigh(model, rng, 0.8, 1.2)
        model.actuator_gainprm[:, 0] *= rng.uniform(0.95, 1.05, 4)
        self.data = mujoco.MjData(model)
        mujoco.mj_resetDataKeyframe(model, self.data, 0)
        place = rng.uniform([-1, -1, 0.5], [1, 1, 1.5])
        self.data.qpos = *place, *quaternion(*rng.uniform(-0.3, 0.3, 3))

    def sense(self, rng):
        qpos, qvel = self.data.qpos, self.data.qvel
        truth = np.hstack([qpos[:3] - [0, 0, 1], qvel[:3], angles(qpos), qvel[3:]])
        return rng.normal(truth, np.repeat([0.005, 0.02, 0.005, 0.02], 3))

    def error(self):
        away = self.data.qpos[:3] - [0, 0, 1]
        return np.inf if np.abs(away).max() > 2.5 else np.linalg.norm(away)

    def passes(self, errors):
        return errors[-1] < 0.03


class Balancer:
    """It must never fall, and over the last 3 s miss by under 0.05 m/s and 0.15 rad/s."""

    rest, calls = 0.0, 800
    urdf = ROBOTS / "balancer.urdf"
    height, lowest = 0.05, 0.0  # of the base at the start, and before it counts as fallen
    tolerances = (0.05, 0.15)

    def __init__(self, rng):
        spec = mujoco.MjSpec.from_file(str(self.urdf))
        spec.option.timestep = 0.002
        spec.worldbody.first_body().add_freejoint()
        for geom in spec.geoms:
            geom.contype, geom.conaffinity = 1, 0
        spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[1, 1, 1])
        for name in ("left_wheel", "right_wheel"):
            spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        self.add_servos(spec)
        self.model = model = spec.compile()
        weigh(model, rng, 0.85, 1.15)
        model.geom_friction *= rng.uniform(0.7, 1.2)
        self.data = mujoco.MjData(model)
        self.data.qpos[2:7] = self.height, *quaternion(0, rng.uniform(-0.15, 0.15), 0)
        self.bias, self.commands = rng.uniform(-0.03, 0.03), rng.uniform([-0.6, -1.5], [0.6, 1.5])

    def add_servos(self, spec):
        pass

    def sense(self, rng):
        wheels = [self.data.joint(f"{side}_wheel").qvel[0] for side in ("left", "right")]
        truth = [angles(self.data.qpos)[1] + self.bias, *self.data.qvel[4:6], *wheels]
        return [*rng.normal(truth, [0.003, 0.02, 0.02, 0.2, 0.2]), *self.commands]

    def error(self):
        qpos, qvel = self.data.qpos, self.data.qvel
        forward = Rotation.from_quat(qpos[3:7], scalar_first=True).inv().apply(qvel[:3].copy())[0]
        fell = abs(angles(qpos)[1]) > 0.8 or qpos[2] < self.lowest
        return np.full(2, np.inf) if fell else np.abs([forward, qvel[5]] - self.commands)

    def passes(self, errors):
        return (errors[-LAST:].mean(axis=0) < self.tolerances).all()


class Upkie(Balancer):
    """It must never fall, and over the last 3 s miss by under 0.1 m/s and 0.2 rad/s."""

    urdf = UPKIE
    height, lowest = 0.558, 0.35
    tolerances = (0.1, 0.2)

    def add_servos(self, spec):
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        for name in ("left_hip", "left_knee", "right_hip", "right_knee"):
            servo = spec.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
            servo.set_to_position(kp=40, kv=1)


class Beam:
    """It must meet the five requirements of beam.toml."""

    rest, calls = 0.0, 600

    def __init__(self, rng):
        self.model = mujoco.MjModel.from_xml_path(str(ROBOTS / "beam.xml"))
        weigh(self.model, rng, 0.9, 1.1)
        self.data = mujoco.MjData(self.model)
        self.goal = rng.uniform(0.1, 0.15) * rng.choice([-1, 1])
        self.bias = rng.uniform(-0.005, 0.005)

    def sense(self, rng):
        angle, x = self.data.qpos
        return rng.normal(x, 0.0002), np.round((angle + self.bias) / 0.000767) * 0.000767, self.goal

    def error(self):
        angle, x = self.data.qpos
        return np.array([np.inf if abs(x) > 0.4 else x - self.goal, angle])

    def passes(self, errors):
        misses, angles = errors.T
        times = PERIOD * np.arange(1, len(errors) + 1)
        return (
            (misses / self.goal).max() < 0.05
            and times[np.abs(misses) > 0.006].max() < 1.5
            and np.abs(misses[times >= 4]).max() < 0.001
            and np.abs(angles).max() < 0.52
            and np.abs(np.diff(self.actions, axis=0)).max() / PERIOD < 20
        )


def weigh(model, rng, low, high):
    factors = rng.uniform(low, high, model.nbody)
    model.body_mass *= factors
    model.body_inertia *= factors[:, None]
    mujoco.mj_setConst(model, mujoco.MjData(model))


def quaternion(roll, pitch, yaw):
    return Rotation.from_euler("ZYX", [yaw, pitch, roll]).as_quat(scalar_first=True)


def angles(qpos):
    return Rotation.from_quat(qpos[3:7], scalar_first=True).as_euler("ZYX")[::-1]


class Controller:
    def __init__(self, source: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            built = Path(folder, "controller.so")
            subprocess.run(
                ["cc", "-O2", "-shared", "-fPIC", source, "-o", built, "-lm"], check=True
            )
            self.library, self.name = ctypes.CDLL(str(built)), source.stem
        self.has_memory = hasattr(self.library, f"{self.name}_step")
        self.state = np.zeros(1024, np.float32)

    def call(self, function, *arrays):
        self.library[f"{self.name}_{function}"](*(x.ctypes for x in arrays))

    def reset(self):
        if self.has_memory:
            self.call("reset", self.state)

    def __call__(self, observation, actions):
        arrays = np.array(observation, np.float32), np.zeros(actions, np.float32)
        self.call(*(("step", self.state) if self.has_memory else ("act",)), *arrays)
        return arrays[1]


def play(robot, controller, rng, times=1):
    """Return the error after each call, or None if the episode failed."""
    model, data, errors = robot.model, robot.data, []
    substeps = round(PERIOD / model.opt.timestep)
    on_their_way = [robot.rest] * rng.integers(substeps + 1)
    controller.reset()
    robot.actions = [np.full(model.nu, robot.rest)]
    for _ in range(times * robot.calls):
        robot.actions.append(controller(robot.sense(rng), model.nu))
        on_their_way += robot.actions[-1:] * substeps
        for _ in range(substeps):
            data.ctrl = on_their_way.pop(0)
            mujoco.mj_step(model, data)
        errors.append(robot.error())
        if np.isinf(errors[-1]).any():
            return None
    return np.array(errors)


def main() -> None:
    robots = {kind.__name__.lower(): kind for kind in (Furuta, Quadrotor, Balancer, Beam, Upkie)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("controller", type=Path)
    parser.add_argument("robot", choices=robots)
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--times", type=int, default=1)
    options, rng = parser.parse_args(), np.random.default_rng(0)
    controller, passed, lasts = Controller(options.controller), 0, []
    for _ in range(options.episodes):
        robot = robots[options.robot](rng)
        if (errors := play(robot, controller, rng, options.times)) is not None:
            passed += int(robot.passes(errors))
            lasts.append(errors[-LAST:].mean(axis=0))
    error = np.round(np.median(lasts, axis=0), 4).tolist() if lasts else None
    mean = np.round(np.mean(lasts, axis=0), 4).tolist() if lasts else None
    counts = {"passed": passed, "lasted": len(lasts)}
    print(json.dumps(counts | {"median_error": error, "mean_error": mean}))


if __name__ == "__main__":
    main()
