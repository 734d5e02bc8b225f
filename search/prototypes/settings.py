"""Everything that decides what a run of `learn` does."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.policy.validation import check_prototype_count
from gpcompile.runtime import tasks
from gpcompile.runtime.engines.base import ENGINES, check_engine
from gpcompile.search.runs import config as configs
from gpcompile.search.runs.config import Count, Minutes, Seed, Share, Steps

_FLAGS = ("prototypes", "backend", "engine", "minutes", "steps", "seed")
_DEFAULT_STEPS = 3_000_000

Positive = Annotated[float, Meta(ge=1e-6, le=1e6)]


class LearnSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys of a config file; docs/reference/prototypes.md explains each."""

    task: str
    backend: str | None = None
    engine: str = "auto"
    prototypes: int = 10
    steps: Steps | None = None
    minutes: Minutes | None = None
    seed: Seed = 0
    fresh_episodes: Count = 100
    sharpness: Positive = 1.0
    scales: tuple[Positive, ...] | Positive | None = None
    batch_steps: Annotated[int, Meta(ge=64, le=1_000_000)] = 3000
    kl_budget: Annotated[float, Meta(ge=1e-4, le=1)] = 0.015
    entropy_step: Annotated[float, Meta(ge=0, le=10)] | None = None
    discount: Share | None = None
    trace_decay: Share | None = None


def convert(values: Mapping[str, Any]) -> LearnSettings:
    return configs.convert(values, LearnSettings, {"engine": ENGINES})


def resolve(given: Mapping[str, Any]) -> LearnSettings:
    """Check what the user gave against the task, and fill in its backend and budget."""
    asked = convert(given)
    interface = tasks.describe(asked.task, asked.backend)
    check_engine(asked.engine, interface)
    check_prototype_count(asked.prototypes, interface)
    if isinstance(asked.scales, tuple) and len(asked.scales) != len(interface.observations):
        raise InputError(
            f"scales has {len(asked.scales)} numbers, "
            f"but {asked.task} has {len(interface.observations)} observations."
        )
    steps = asked.steps or (None if asked.minutes else _DEFAULT_STEPS)
    return msgspec.structs.replace(asked, backend=interface.backend, steps=steps)


def as_flags(settings: LearnSettings) -> tuple[list[str], bool]:
    def resolved(given: Mapping[str, Any]) -> LearnSettings:
        return resolve({"prototypes": settings.prototypes, **given})

    flags, complete = configs.fewest_flags(settings, _FLAGS, resolved, settings.task)
    return [f"--prototypes {settings.prototypes}", *flags], complete
