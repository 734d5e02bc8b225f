"""The default search and its linear baseline, as methods."""

from functools import partial

from gpcompile.search.evolution.grow_prune.breadth import job_width
from gpcompile.search.evolution.grow_prune.plan import Plan
from gpcompile.search.evolution.grow_prune.search import DefaultSearch
from gpcompile.search.evolution.method import evolution_method
from gpcompile.search.evolution.settings import (
    EvolutionSettings,
    GrowPruneSettings,
    check_tuning,
    tuning_defaults,
)
from gpcompile.search.history import Record, progress_of
from gpcompile.search.method import Method, generation_status

_SHARED = {
    "defaults": tuning_defaults,
    "check": check_tuning,
    "width": job_width,
    "tidies": True,
    "state_version": 3,
}


def default_method(plan: Plan) -> Method:
    """Return the default search with these numbers. A benchmark can put it into `METHODS`."""
    return evolution_method(
        "default",
        partial(DefaultSearch, plan=plan),
        settings=GrowPruneSettings,
        choices={"structure": ("grow", "prune", "keep")},
        status=partial(_status, plan),
        **_SHARED,
    )


def _status(plan: Plan, settings: GrowPruneSettings, record: Record) -> str:
    """Return the progress line, which names the last phase so that its fall is no surprise."""
    text = generation_status(settings, record)
    shrinks = settings.structure != "keep" and progress_of(record, settings) > plan.front_begins
    return text.replace("best", "trying smaller ones:") if shrinks else text


DEFAULT: Method = default_method(Plan())
LINEAR: Method = evolution_method(
    "linear", partial(DefaultSearch, plan=Plan()), settings=EvolutionSettings, **_SHARED
)
