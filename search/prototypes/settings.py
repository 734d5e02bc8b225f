"""Everything that decides what a run of `learn` does."""

from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.validation import check_rule_count
from gpcompile.runtime import tasks
from gpcompile.runtime.engine import ENGINES, check_engine
from gpcompile.search import configs

_FLAGS = ("prototypes", "backend", "engine", "steps", "seed")

Positive = Annotated[float, Meta(ge=1e-6, le=1e6)]


class LearnSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The keys of a config file; docs/prototypes.md explains each."""

    task: str
    backend: str | None = None
    engine: str = "auto"
    prototypes: int = 10
    steps: Annotated[int, Meta(ge=1, le=10**12)] = 3_000_000
    seed: Annotated[int, Meta(ge=0, le=2**63 - 1)] = 0
    fresh_episodes: Annotated[int, Meta(ge=1, le=100_000)] = 100
    sharpness: Positive = 1.0
    scales: tuple[Positive, ...] | Positive | None = None
    batch_steps: Annotated[int, Meta(ge=64, le=1_000_000)] = 3000
    kl_budget: Annotated[float, Meta(ge=1e-4, le=1)] = 0.015
    entropy_step: Annotated[float, Meta(ge=0, le=10)] | None = None
    discount: Annotated[float, Meta(ge=0, le=1)] | None = None
    trace_decay: Annotated[float, Meta(ge=0, le=1)] | None = None


def convert(values: Mapping[str, Any]) -> LearnSettings:
    return configs.convert(values, LearnSettings, {"engine": ENGINES})


def resolve(given: Mapping[str, Any]) -> LearnSettings:
    """Check what the user gave against the task, and fill in its backend."""
    asked = convert(given)
    interface = tasks.describe(asked.task, asked.backend)
    check_engine(asked.engine, interface)
    check_rule_count(asked.prototypes, interface)
    if isinstance(asked.scales, tuple) and len(asked.scales) != len(interface.observations):
        raise InputError(
            f"scales has {len(asked.scales)} numbers, "
            f"but {asked.task} has {len(interface.observations)} observations."
        )
    return msgspec.structs.replace(asked, backend=interface.backend)


def as_dict(settings: LearnSettings) -> dict[str, Any]:
    return {key: x for key, x in msgspec.to_builtins(settings).items() if x is not None}


def as_flags(settings: LearnSettings) -> tuple[list[str], bool]:
    def resolved(given: Mapping[str, Any]) -> LearnSettings:
        return resolve({"prototypes": settings.prototypes, **given})

    flags, complete = configs.fewest_flags(settings, _FLAGS, resolved, settings.task)
    return [f"--prototypes {settings.prototypes}", *flags], complete
