"""A study file: tasks, methods and seeds, turned into one checked job for each run."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from gpcompile.compiler.errors import InputError, located, unknown
from gpcompile.runtime import tasks
from gpcompile.search.evolution import settings as evolving
from gpcompile.search.neural import settings as training
from gpcompile.search.prototypes import settings as learning
from gpcompile.search.runs import config as configs
from gpcompile.search.runs.config import Count, Generations, Minutes, Seed, Steps

MAX_RUNS = 10_000
MAX_PAIRS = 1000  # of a task and a method

Kind = Literal["evolve", "learn", "train"]

# A method with one of these names needs no settings.
METHODS: dict[str, dict[str, str]] = {
    "default": {},
    "paper": {"preset": "paper"},
    "cgp": {"preset": "paper", "genome": "cgp"},
    "lgp": {"preset": "paper", "genome": "lgp"},
    **{x: {"algorithm": x} for x in (*evolving.GENETIC, "linear", "prototypes", "ppo", "sac")},
}
_ALGORITHMS = (*evolving.CHOICES["algorithm"], "prototypes", *training.ALGORITHMS)
_BUDGETS = ("minutes", "generations", "steps")
_OF_THE_STUDY = {"task": "tasks", "seed": "seeds", "backend": "backends"}


class Job(Struct, frozen=True):
    """All that a worker needs for one run. `settings` are resolved, and hold the seed too."""

    task: str
    method: str
    seed: int
    kind: Kind
    settings: dict[str, Any]
    episodes: int
    episode_seed: int

    def __str__(self) -> str:
        return f"{self.task}, {self.method}, seed {self.seed}"


Names = Annotated[list[str], Meta(min_length=1)]


class _Study(Struct, kw_only=True, forbid_unknown_fields=True):
    """The keys of a study file; docs/reference/studies.md explains each."""

    tasks: Names | str
    methods: Names | str | Annotated[dict[str, dict[str, Any]], Meta(min_length=1)]
    seeds: Annotated[int, Meta(ge=1, le=MAX_RUNS)] | Annotated[list[Seed], Meta(min_length=1)]
    backends: dict[str, str] = {}
    episodes: Count = 100
    episode_seed: Seed = 1_000_000  # far from runs' own seeds, whose episodes shaped their fronts
    minutes: Minutes | None = None
    generations: Generations | None = None
    steps: Steps | None = None


def read_study(path: Path) -> list[Job]:
    """Seed by seed, so that a study that is stopped halfway has covered every method."""
    written = configs.read_toml(path)
    with located(path):
        study = configs.checked(configs.tidy_keys(written), _Study)
        names = _distinct("task", [tasks.canonical(x) for x in _listed(study.tasks)])
        seeds = range(study.seeds) if isinstance(study.seeds, int) else study.seeds
        _distinct("seed", list(map(str, seeds)))
        methods = _distinct("method", _listed(study.methods))
        if len(names) * len(methods) > MAX_PAIRS:
            raise InputError(f"tasks times methods may be at most {MAX_PAIRS:,}.")
        if len(names) * len(methods) * len(seeds) > MAX_RUNS:
            raise InputError(f"a study may have at most {MAX_RUNS:,} runs.")
        backends = {_among(names, x): backend.lower() for x, backend in study.backends.items()}
        for name in names:
            tasks.describe(name, backends.get(name))
        plans = [plan for method in methods for plan in _plans(study, method, names, backends)]
    plans.sort(key=lambda plan: names.index(plan.task))
    return [
        msgspec.structs.replace(plan, seed=seed, settings=plan.settings | {"seed": seed})
        for seed in seeds
        for plan in plans
    ]


def _plans(study: _Study, method: str, names: list[str], backends: Mapping[str, str]) -> list[Job]:
    """The method's job on each of its tasks, at seed 0."""
    with located(f"method {method!r}"):
        table = configs.tidy_keys(study.methods[method]) if isinstance(study.methods, dict) else {}
        own = configs.checked({"tasks": table.pop("tasks", names)}, _OwnTasks).tasks
        for key in table.keys() & _OF_THE_STUDY:
            raise InputError(f"{key} is the same for all; set {_OF_THE_STUDY[key]} at the top.")
        if not table and method.lower() not in METHODS:
            advice = "A method of another name needs settings, as in [methods.NAME]."
            raise InputError(f"{unknown('method', method, METHODS)} {advice}")
        kind, given = _kind_of(METHODS.get(method.lower(), {}) | table)
        if not given.keys() & _BUDGETS:
            budgets = ("minutes", "generations" if kind == "evolve" else "steps")
            given |= {key: x for key in budgets if (x := getattr(study, key)) is not None}
        jobs = []
        for task in dict.fromkeys(_among(names, x) for x in _listed(own)):
            place = {"task": task} | ({"backend": backends[task]} if task in backends else {})
            settings = _resolved(kind, given | place)
            jobs.append(Job(task, method, 0, kind, settings, study.episodes, study.episode_seed))
    return jobs


class _OwnTasks(Struct):
    tasks: Names | str


def _kind_of(given: dict[str, Any]) -> tuple[Kind, dict[str, Any]]:
    algorithm = str(given.get("algorithm", "prototypes" if "prototypes" in given else "default"))
    if algorithm.lower() not in _ALGORITHMS:
        raise unknown("algorithm", algorithm, _ALGORITHMS)
    if algorithm.lower() == "prototypes":
        return "learn", {key: value for key, value in given.items() if key != "algorithm"}
    return "train" if algorithm.lower() in training.ALGORITHMS else "evolve", given


def _resolved(kind: Kind, given: Mapping[str, Any]) -> dict[str, Any]:
    """Every key is there, unset ones as None, so that a change to any of them shows."""
    if kind == "evolve":
        settings = evolving.as_dict(evolving.resolve(given))
        settings = dict.fromkeys(evolving.Settings.__struct_fields__) | settings
    else:
        resolved = (learning if kind == "learn" else training).resolve(given)
        settings = msgspec.structs.asdict(resolved)
    return dict(msgspec.json.decode(msgspec.json.encode(settings)))  # as it is when read again


def _listed(names: str | list[str] | Mapping[str, Any]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _distinct(what: str, names: list[str]) -> list[str]:
    seen: set[str] = set()
    for name in names:
        if not name.strip():
            raise InputError(f"a {what} has no name.")
        if name.casefold() in seen:
            raise InputError(f"the {what} {name} is given twice.")
        seen.add(name.casefold())
    return names


def _among(names: list[str], task: str) -> str:
    if tasks.canonical(task) not in names:
        raise InputError(f"{task!r} is not among the study's tasks: {', '.join(names)}.")
    return tasks.canonical(task)
