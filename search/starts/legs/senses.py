"""Which observations are the body's motion and the commands, by what they read in random states."""

from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import Expr, rounded
from gpcompile.search.starts.legs.anatomy import Body
from gpcompile.search.starts.legs.probes import CASES, Probe, Response
from gpcompile.search.starts.mechanics.coordinates import fixed

_SPEEDS = ("vx", "vy", "vz", "wx", "wy", "wz")
_STEERED = (0, 1, 5)  # the speeds that a gait can hold
_SAMPLES = 96
_SPREAD = 0.1  # of the random angles and speeds
_CORRELATED = 0.98  # an observation and what it measures, at least
# Speeds are tried as Froude numbers of the robot's height, with the slowest first.
_FROUDE_GRID = np.array([0, 0.2, -0.2, 0.5, -0.5, 0.9, -0.9])
_REFINEMENTS = (0.08, 0.02, 0)
_SLOW = 0.02
_MOST_COMMANDS = 8


class Signal(NamedTuple):
    """A quantity is `scale * expr`, in SI units."""

    expr: Expr
    scale: float = 1.0

    def times(self, gain: float) -> Expr:
        """Return a term with a tunable weight."""
        return rounded(gain * self.scale, 2) * self.expr


Goal = dict[str, Signal | float]


class Stand:
    """Poses the robot near its stance, and asks the task what it reads and pays there."""

    def __init__(self, probe: Probe, body: Body, rests: Floats) -> None:
        self.probe, self.body, self.rests = probe, body, rests
        model, joint = body.model, body.model.body_jntadr[body.base]
        self.servos = [servo for leg in body.legs for servo in leg.servos]
        joints = [servo.joint for servo in self.servos]
        self._angles, self._rates = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        self._quaternion = model.jnt_qposadr[joint] + np.arange(3, 7)
        self._twist = model.jnt_dofadr[joint] + np.arange(6)

    def respond(
        self,
        cases: NDArray[np.intp],
        speeds: Floats,
        turns: Floats | None = None,
        joints: Floats | None = None,
    ) -> Response:
        """Respond to rows of the base's six speeds, and of its roll, pitch and heading.

        `joints` are the servos' angles and then their rates. Without them, the feet stay planted.
        """
        body, count = self.body, len(cases)
        qpos, qvel = np.tile(body.qpos, (count, 1)), np.zeros((count, body.model.nv))
        for row, turn in enumerate(np.zeros((count, 3)) if turns is None else turns):
            quaternion, velocity = body.qpos[self._quaternion], np.zeros(3)
            for axis in (2, 1, 0):
                mujoco.mju_quatIntegrate(quaternion, body.axes[:, axis].copy(), turn[axis])
            mujoco.mju_rotVecQuat(velocity, body.axes @ speeds[row, :3], quaternion)
            qpos[row, self._quaternion] = quaternion
            qvel[row, self._twist] = np.append(velocity, body.axes @ speeds[row, 3:])
        if joints is None:
            qvel[:, self._rates] = self._planted_rates(speeds)
        else:
            qpos[:, self._angles] += joints[:, : len(self.servos)]
            qvel[:, self._rates] = joints[:, len(self.servos) :]
        return self.probe.respond(cases, qpos, qvel, np.tile(self.rests, (count, 1)))

    def _planted_rates(self, speeds: Floats) -> Floats:
        rates = []
        for leg in self.body.legs:
            soles = speeds[:, :3] + np.cross(speeds[:, 3:], leg.foot)
            rates.append(-soles @ np.linalg.pinv(leg.jacobian[:3], 0.05).T)
        return np.hstack(rates)


def find_goal(stand: Stand, observations: Sequence[Expr]) -> tuple[Goal, Floats]:
    """Return the command or the constant for each steered speed, and each case's six speeds.

    Each speed takes the multiple of one command, or of 1, at which the cases pay best together.
    """
    commands = _find_commands(stand)
    table = np.array([np.ones(CASES), *commands.values()])
    sizes = np.abs(table).max(axis=1)
    height, gravity = stand.body.height, np.linalg.norm(stand.body.model.opt.gravity)
    goal: Goal = {}
    speeds = np.zeros((CASES, 6))
    for axis in _STEERED * 2:  # twice, since a miss in one speed can hide what another pays
        natural = np.sqrt(gravity * height if axis < 3 else gravity / height / 4)
        sources, shares = np.arange(len(table)), _FROUDE_GRID
        for width in _REFINEMENTS:
            trials = [(k, share * natural / sizes[k]) for share in shares for k in sources]
            source, factor = trials[
                _pick_best(stand, speeds, axis, [table[k] * x for k, x in trials])
            ]
            sources = np.array([source])
            shares = factor * sizes[source] / natural + width * np.array([0, -1, 1, -2, 2])
        speeds[:, axis] = factor * table[source]
        if np.abs(speeds[:, axis]).max() < _SLOW * natural:
            goal[_SPEEDS[axis]] = 0.0
        elif source:
            # What a task charges for effort puts the best speed somewhat below its command.
            scale = np.sign(factor) if 0.6 < abs(factor) < 1.1 else factor
            goal[_SPEEDS[axis]] = Signal(observations[list(commands)[source - 1]], float(scale))
        else:
            goal[_SPEEDS[axis]] = float(factor)
    return goal, speeds


def _find_commands(stand: Stand) -> dict[int, Floats]:
    """Return the observations that differ between the cases, and ignore the body's speeds."""
    still, moving = (
        stand.respond(np.arange(CASES), np.full((CASES, 6), x)).observations for x in (0, _SPREAD)
    )
    is_command = (np.ptp(still, axis=0) > 0) & (still == moving).all(axis=0)
    return {int(k): still[:, k] for k in np.flatnonzero(is_command)[:_MOST_COMMANDS]}


def _pick_best(stand: Stand, speeds: Floats, axis: int, trials: Sequence[Floats]) -> int:
    """Return the first of the trials of one speed that pay best over all the cases."""
    tried = np.tile(speeds, (len(trials), 1, 1))
    tried[..., axis] = trials
    merits = stand.respond(np.tile(np.arange(CASES), len(trials)), tried.reshape(-1, 6)).merit
    return int(np.nan_to_num(merits).reshape(-1, CASES).sum(axis=1).argmax())


def holds_heading(stand: Stand, best: Floats) -> bool:
    """Tell whether the task pays less when the robot turns away from its first heading."""
    turns = np.outer([0, -0.5, 0.5], [0, 0, 1])
    straight, *turned = stand.respond(np.zeros(3, int), best[[0, 0, 0]], turns).merit
    return bool(straight - max(turned) > 1e-3 * abs(straight))


def find_signals(
    stand: Stand, observations: Sequence[Expr], has_heading: bool
) -> dict[str, Signal]:
    """Return the quantities that are observed, each as its difference from the stance."""
    actions = [servo.action for servo in stand.servos]
    words = [*_SPEEDS, "roll", "pitch", "heading"]
    words += [f"{kind}{action}" for kind in ("angle", "rate") for action in actions]
    values = np.random.default_rng(0).uniform(-_SPREAD, _SPREAD, (_SAMPLES, len(words)))
    if not has_heading:  # then a speed along one of the world's axes is of no use
        values[:, words.index("heading")] *= np.pi / _SPREAD
    values = np.vstack([values, -values])  # so that no curvature looks like an offset
    cases = np.arange(len(values)) % CASES
    readings = stand.respond(cases, *np.split(values, [6, 9], axis=1)).observations
    signals = {
        word: _find_signal(column, readings, observations)
        for word, column in zip(words, values.T, strict=True)
        if has_heading or word != "heading"
    }
    return {word: signal for word, signal in signals.items() if signal}


def _find_signal(values: Floats, readings: Floats, observations: Sequence[Expr]) -> Signal | None:
    """Return the observation that follows the values most closely, if any does."""
    centred, deviations = readings - readings.mean(axis=0), values - values.mean()
    sizes = np.linalg.norm(centred, axis=0) * np.linalg.norm(deviations)
    correlations = np.nan_to_num(np.abs(deviations @ centred) / np.where(sizes, sizes, 1))
    k = int(correlations.argmax())
    if correlations[k] < _CORRELATED:
        return None
    slope, offset = np.polyfit(values, readings[:, k], 1)
    is_centred = abs(offset) < 0.1 * readings[:, k].std()
    expr = observations[k] if is_centred else observations[k] - fixed(offset, 3)
    return Signal(expr, np.sign(slope) if abs(abs(slope) - 1) < 0.05 else 1 / slope)
