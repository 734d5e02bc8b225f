"""Rough gaits for a legged robot that has a mirror symmetry."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from gpcompile.compiler.log import working
from gpcompile.runtime.digests import digest, load_or_make, source_digest
from gpcompile.runtime.tasks.brax.catalog import TASKS as BRAX_TASKS
from gpcompile.runtime.tasks.mujoco.messages import mujoco_warnings
from gpcompile.runtime.tasks.task import Task
from gpcompile.search.starts.legs.probes import probe_of
from gpcompile.search.starts.mirrors.joints import find_planes
from gpcompile.search.starts.mirrors.symmetry import Mirror, find_mirror
from gpcompile.search.starts.mirrors.writing import write_start
from gpcompile.search.starts.start import Start

_GRAVITY = 9.81
_CADENCES = (0.7, 0.55, 0.9)  # strides in the time unit, which is sqrt(reach / gravity)
_VERSIONS = 16  # of the joints' phases, at each cadence
_MOST_WEIGHTS = 256  # that tuning can bear
_MOST_COUPLED_WEIGHTS = 100  # past these, a side that also reads the other one learns too slowly


def derive_mirrored_gaits(task: Task, rng: np.random.Generator) -> list[Start]:
    """Return a gait at each cadence, in versions with random phases, or none without a mirror."""
    mirror = mirror_of(task)
    seen, pairs = mirror.observations, len(mirror.actions.pairs)
    weights = pairs * (len(seen.pairs) + len(seen.kept) + len(seen.flipped))
    if not (pairs and task.interface.period) or weights > _MOST_WEIGHTS:
        return []
    may_couple = weights + pairs * len(seen.pairs) <= _MOST_COUPLED_WEIGHTS
    unit = math.sqrt(mirror.reach / _GRAVITY)
    return [
        write_start(mirror, task.interface, cadence / unit, phases, may_couple and number % 2 == 1)
        for cadence in _CADENCES
        for number, phases in enumerate(rng.uniform(-np.pi, np.pi, (_VERSIONS, pairs)))
    ]


def mirror_of(task: Task) -> Mirror:
    """Return the task's symmetry. Loading Brax or Playground takes seconds, so it is cached."""
    fingerprint = task.simulator and not task.scenario and task.simulator.fingerprint
    source = source_digest(Path(__file__).parent.glob("*.py"))
    return load_or_make(
        digest(fingerprint, source) if fingerprint else None, Mirror, lambda: _find(task)
    )


def _find(task: Task) -> Mirror:
    def has_planes(model: Any) -> bool:
        return bool(find_planes(model))

    with working("Finding the symmetry"), mujoco_warnings(), np.errstate(all="ignore"):
        if task.name not in BRAX_TASKS:
            probe = probe_of(task, has_planes)
        elif task.feet >= 2:
            from gpcompile.search.starts.mirrors.brax import probe_brax  # which loads JAX

            probe = probe_brax(task, has_planes)
        else:
            probe = None
        return find_mirror(probe, task.interface) if probe else Mirror()
