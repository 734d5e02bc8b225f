"""The errors that a task's goals measure, found by probing their losses near the optimum.

A loss is the same a short step to either side of its optimum. The difference between the two sides
is smooth even where the loss has a cusp, and its slopes show what the loss measures. Where a loss
is flat around its optimum, the distances to the two edges of that plateau take its place.
"""

from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.starts.goals import DISTANCES, crossings, losses_at, moved
from gpcompile.search.starts.problem import JudgedPlant

_PROBE = 0.004  # the distance at which the most sensitive coordinate is probed
_WEAKEST_ERROR = 0.02  # a smaller curvature, relative to the coordinates' own, is a flat valley
_FAINTEST = 50
_WIDEST = 8  # probes from a plateau's middle to its edge


class Probe(NamedTuple):
    aim: int
    steps: Floats  # a row for each axis that the goal reads. All of them lose about equally much
    edge: float  # the rise that ends the goal's plateau, or 0 if it has none

    def imbalances(self, plant: JudgedPlant, state: Floats, centres: Floats) -> Floats:
        """Return for each centre and step how much worse the step is forwards than backwards."""
        if self.edge:
            return np.asarray(-np.subtract(*self.reaches(plant, state, centres)))
        motions = centres[:, None] + np.array([self.steps, -self.steps])[:, None]
        return np.asarray(np.subtract(*self.losses(plant, state, motions)))

    def reaches(self, plant: JudgedPlant, state: Floats, centres: Floats) -> Floats:
        """Return how many steps away the plateau ends, as [sign, centre, step]."""
        steps = np.array([self.steps, -self.steps])[:, None]
        level = self.losses(plant, state, 0 * centres[:1]) + self.edge
        inside = np.zeros((2, len(centres), len(self.steps)))
        for width in _WIDEST * 0.5 ** np.arange(1, 26):
            motions = centres[:, None] + (inside + width)[..., None] * steps
            inside += width * (self.losses(plant, state, motions) < level)
        return inside

    def losses(self, plant: JudgedPlant, state: Floats, motions: Floats) -> Floats:
        losses = losses_at(plant, state, motions.reshape(-1, motions.shape[-1]))
        return losses[:, self.aim].reshape(motions.shape[:-1])


def choose_probes(plant: JudgedPlant, state: Floats, rises: Floats, weights: Floats) -> list[Probe]:
    """Return a probe for each goal that has an optimum, from the losses that `scan` gives."""
    probes = []
    for aim in np.flatnonzero(weights).tolist():
        either_way = rises[..., aim].min(axis=1)
        level = either_way[:, np.searchsorted(DISTANCES, 0.9 * _PROBE)].max()
        most = either_way.max()
        if most * weights[aim] > 1e-6:
            is_flat = level * weights[aim] < 1e-10
            level = min(most / 4, 0.01 / weights[aim] if is_flat else level)
            steps = crossings(rises[..., aim], level).mean(axis=1)
            # A speed that seems to matter far less than another only does through rounding.
            speeds = steps[len(steps) // 2 :]
            speeds[speeds > _FAINTEST * speeds.min()] = np.inf
            probe = Probe(aim, np.diag(steps)[np.isfinite(steps)], level * is_flat)
            probes.append(probe if is_flat else _remove_bends(plant, state, probe))
    return [x for x in probes if len(x.steps)]


def _remove_bends(plant: JudgedPlant, state: Floats, probe: Probe) -> Probe:
    """Drop each axis that only leaves a curved valley, as a boat's heading does for its speed.

    One step along another axis then wins back some of the loss on both sides.
    """
    steps = probe.steps
    others = np.vstack([0 * steps[:1], -steps / 2, steps / 2])
    losses = probe.losses(plant, state, np.array([steps, -steps])[:, :, None] + others)
    rises = losses.mean(axis=0) - probe.losses(plant, state, others[:1])
    return probe._replace(steps=steps[rises.min(axis=1) >= 0.9 * rises[:, 0]])


def centre_plateaus(
    plant: JudgedPlant, state: Floats, probes: list[Probe]
) -> tuple[Floats, list[Probe]]:
    """Move the state towards the middle of each plateau, and fit the probes to their widths."""
    fitted = []
    for probe in probes:
        if probe.edge:
            origin = 0 * probe.steps[:1]
            for step in [*probe.steps] * 3:
                one = probe._replace(steps=step[None])
                state = moved(plant, state, -one.imbalances(plant, state, origin).item() * step / 2)
            widths = probe.reaches(plant, state, origin).mean(axis=(0, 1))
            probe = probe._replace(steps=widths[:, None] * probe.steps)
        fitted.append(probe)
    return state, fitted


class Errors:
    """Linear functions of the positions and speeds, which are 0 where the goals are best met."""

    def __init__(self, plant: JudgedPlant, state: Floats, probes: list[Probe]) -> None:
        self.state = state
        self.probes = probes
        self._decoders = []  # from a probe's imbalances to its errors
        rows = [np.zeros((0, 2 * plant.model.nv))]
        for probe in probes:
            centres = 0.05 * np.vstack([probe.steps, -probe.steps])
            slopes = np.subtract(*np.split(probe.imbalances(plant, state, centres), 2)) / 0.1
            scale = np.abs(np.diag(slopes)).max() + 1e-300
            curvatures, directions = np.linalg.eigh((slopes + slopes.T) / (2 * scale))
            kept = curvatures > _WEAKEST_ERROR
            self._decoders.append(directions[:, kept] / (scale * curvatures[kept]))
            rows.append(directions[:, kept].T @ np.linalg.pinv(probe.steps).T)
        self.rows = np.vstack(rows)

    def values(self, plant: JudgedPlant) -> Floats:
        """Return the errors of the state, under this plant's commands."""
        found = [
            probe.imbalances(plant, self.state, 0 * probe.steps[:1])[0] @ decoder
            for probe, decoder in zip(self.probes, self._decoders, strict=True)
        ]
        return np.concatenate([[], *found])

    def are_linear_at(self, change: Floats) -> bool:
        steps = np.vstack([0 * self.rows[:0], *(x.steps for x in self.probes)])
        motion = change[: steps.shape[1]]
        return bool((np.abs(steps @ motion) < 0.3 * (steps**2).sum(axis=1)).all())
