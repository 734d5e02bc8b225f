"""Linear laws about an operating point, in a few variants for search to choose among."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpcompile.compiler.ir.intervals import Floats
from gpcompile.search.starts.linear_law import Setting, design_law, linearise_corners
from gpcompile.search.starts.modes import Mixer, find_mixer, frequency_response, without_modes
from gpcompile.search.starts.naming import Motion, name_motions
from gpcompile.search.starts.operating import OperatingPoint
from gpcompile.search.starts.problem import Problem
from gpcompile.search.starts.regulator import Regulator, Tuner
from gpcompile.search.starts.signals import (
    References,
    choose_signals,
    feed_forward,
    find_accelerations,
    find_commands,
    usable_readings,
)
from gpcompile.search.starts.start import Parts
from gpcompile.search.starts.symmetry import find_mirror, find_twins
from gpcompile.search.starts.writing import Design, Writer

__all__ = ["Design", "design_laws"]


_TIGHTER = 3  # the ratio of the tight variant's gains to the gentle one's


def design_laws(
    problem: Problem, point: OperatingPoint, parts: Parts, held: Sequence[int] = ()
) -> list[Design]:
    """Return each variant with integral action and without, if it can keep the robot stable.

    The actions that are `held` get no feedback.
    """
    tuner = Tuner(problem, point)
    used = np.delete(np.eye(len(point.trim)), list(held), axis=1)
    return _design_all(tuner, parts, used) or _design_all(tuner, parts, used, holds_pose=True)


def _design_all(tuner: Tuner, parts: Parts, used: Floats, holds_pose: bool = False) -> list[Design]:
    problem, point = tuner.problem, tuner.point
    gentle = tuner.design(used, 1)
    C = point.linear.C
    whole_response = frequency_response(problem, point, gentle)
    response = whole_response @ used
    usable = usable_readings(problem, point)
    commands = find_commands(point, usable)
    sensors = np.eye(len(C))[usable & _are_moved(C, response, gentle)]
    if not len(sensors):
        return []
    mirror = find_mirror(sensors, C, response) if parts.symmetry and parts.modes else None
    sensors = mirror.sensors if mirror else sensors
    references = References(problem, point, commands)
    signals = choose_signals(problem, point, gentle, sensors, references, parts.rates, holds_pose)
    if not signals:
        return []
    if parts.lead and not point.must_swing:
        signals += find_accelerations(problem, point, gentle, signals)
    if parts.modes:
        among_used = gentle._replace(headroom=gentle.headroom @ used)
        mixer = find_mixer(signals, response, among_used, mirror and mirror.modes)
    else:
        mixer = without_modes(signals, response)
    mixer, motions = _orient_modes(problem, point, mixer._replace(matrix=used @ mixer.matrix))
    trims = feed_forward(point, commands[: len(commands) * parts.feed_forward], gentle.headroom)
    setting = Setting(problem, point, linearise_corners(problem, point), signals, mixer)
    regulators = _design_variants(tuner, mixer)
    found = []
    for integrates in (True, False) if parts.integrals else (False,):
        for variant, regulator in regulators.items():
            if law := design_law(setting, regulator, integrates):
                twins = find_twins(law, whole_response) if parts.symmetry else []
                title = f"LQR{' with integral action' * integrates}, {variant}"
                found.append(Writer(problem, point, law).design(title, trims, motions, twins))
    return found


def _design_variants(tuner: Tuner, mixer: Mixer) -> dict[str, Regulator]:
    # A swing-up needs a wide basin more than a quick law.
    tightness = 0.5 if tuner.point.must_swing else tuner.find_tightness(mixer.matrix)
    gentle, tight = (tuner.design(mixer.matrix, x * tightness) for x in (1, _TIGHTER))
    if np.linalg.norm(tight.actions_at_start) < 1.5 * np.linalg.norm(gentle.actions_at_start):
        gentle = tuner.design(mixer.matrix, tightness, effort=0.5)  # the delay allowed no more
    if tuner.point.must_swing:
        return {"gentle": gentle, "tight": tight}
    return {"tight": tight, "gentle": gentle}


def _are_moved(C: Any, response: Any, regulator: Regulator) -> Any:
    """Find the readings that some action can change."""
    reach = np.abs(np.tensordot(C, response, 1) * regulator.efforts).max(axis=(1, 2))
    return reach > 1e-3 * regulator.sizes(C)[0] + 1e-6 * np.abs(C).max(axis=1)


def _orient_modes(
    problem: Problem, point: OperatingPoint, mixer: Mixer
) -> tuple[Mixer, list[Motion | None]]:
    """Order the modes, and turn each so that it does what its name says and not the opposite."""
    if mixer.is_plain:
        return mixer, []
    named = name_motions(problem, point, mixer.matrix)
    matrix = mixer.matrix * [x[1] if x else 1 for x in named] + 0.0
    order = np.argsort(-matrix.sum(axis=0), kind="stable")  # what all actions share comes first
    motions = [x[0] if x else None for x in named]
    mixer = mixer._replace(matrix=matrix[:, order], owners=np.argsort(order)[mixer.owners])
    return mixer, [motions[k] for k in order]
