"""Everything that decides what a run of `learn` does."""

from typing import Annotated

from msgspec import Meta

from gpcompile.search.method import RunSettings, Share, Steps

Positive = Annotated[float, Meta(ge=1e-6, le=1e6)]


class LearnSettings(RunSettings, frozen=True, kw_only=True):
    """The keys of a config file; docs/reference/prototypes.md explains each."""

    prototypes: int = 10
    steps: Steps | None = None
    sharpness: Positive = 1.0
    scales: tuple[Positive, ...] | Positive | None = None
    batch_steps: Annotated[int, Meta(ge=64, le=1_000_000)] = 3000
    kl_budget: Annotated[float, Meta(ge=1e-4, le=1)] = 0.015
    entropy_step: Annotated[float, Meta(ge=0, le=10)] | None = None
    discount: Share | None = None
    trace_decay: Share | None = None
    swaps: bool = True
