"""A study file: tasks, methods and seeds, turned into one checked job for each run."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from gpcompile.compiler.errors import InputError, located, plain_problem, unknown
from gpcompile.compiler.files import relative_path
from gpcompile.compiler.policy.conditions import conditions_in, locate_condition_errors
from gpcompile.compiler.text import task_label
from gpcompile.compiler.toml_files import TomlFile, normalize_keys
from gpcompile.runtime import tasks
from gpcompile.runtime.tasks.task import Task, TaskVersion
from gpcompile.search.method import Command, Count, Generations, Minutes, Seed, Steps
from gpcompile.search.methods import method_for, methods_of, resolve

Keys = TypeVar("Keys", bound=Struct)

MAX_RUNS = 10_000
MAX_PAIRS = 1000  # of a task and a method

# A method with one of these names, or with that of an algorithm, needs no settings.
PRESETS: dict[str, dict[str, str]] = {
    "paper": {"preset": "paper"},
    "cgp": {"preset": "paper", "genome": "cgp"},
    "lgp": {"preset": "paper", "genome": "lgp"},
}
_BUDGETS = ("minutes", "generations", "steps")
_OF_THE_STUDY = {
    "task": "tasks",
    "seed": "seeds",
    "backend": "backends",
    "conditions": "conditions",
}


class Job(Struct, frozen=True):
    """All that a worker needs for one run. `settings` are resolved, with the task's path."""

    task: str
    method: str
    seed: int
    kind: Command | Literal["train"]  # the last is PPO or SAC, as version 0.1.0 stored them
    settings: dict[str, Any]
    episodes: int
    episode_seed: int
    task_version: TaskVersion = TaskVersion()
    width: int = 0  # episodes at a time that a GPU could play for it

    def __str__(self) -> str:
        return f"{self.task}, {self.method}, seed {self.seed}"


Names = Annotated[list[str], Meta(min_length=1)]


class _Study(Struct, kw_only=True, forbid_unknown_fields=True):
    """The keys of a study file; docs/reference/studies.md explains each."""

    tasks: Names | str
    methods: Names | str | Annotated[dict[str, dict[str, Any]], Meta(min_length=1)]
    seeds: Annotated[int, Meta(ge=1, le=MAX_RUNS)] | Annotated[list[Seed], Meta(min_length=1)]
    backends: dict[str, str] = {}
    conditions: dict[str, Any] = {}
    episodes: Count = 100
    episode_seed: Seed = 1_000_000  # far from runs' own seeds, whose episodes shaped their fronts
    minutes: Minutes | None = None
    generations: Generations | None = None
    steps: Steps | None = None


def read_study(path: Path, trust: bool = False) -> list[Job]:
    """List the jobs seed by seed, so that a study that is stopped halfway covers every method."""
    file = TomlFile(path, 'tasks = ["hopper"]')
    with located(path):
        study = _convert(normalize_keys(file.values), _Study)
        conditions = conditions_in(file, study.conditions, "conditions")
        names = _check_distinct("task", [tasks.canonical(name) for name in _as_list(study.tasks)])
        seeds = range(study.seeds) if isinstance(study.seeds, int) else study.seeds
        _check_distinct("seed", list(map(str, seeds)))
        methods = _check_distinct("method", _as_list(study.methods))
        if len(names) * len(methods) > MAX_PAIRS:
            raise InputError(f"tasks times methods may be at most {MAX_PAIRS:,}.")
        if len(names) * len(methods) * len(seeds) > MAX_RUNS:
            raise InputError(f"a study may have at most {MAX_RUNS:,} runs.")
        backends = {
            _find_task(names, name): backend.lower() for name, backend in study.backends.items()
        }
        resolved = {name: tasks.resolve(name, backends.get(name), trust=trust) for name in names}
    with locate_condition_errors(path):
        resolved = {
            name: tasks.with_conditions(task, conditions) for name, task in resolved.items()
        }
    with located(path):
        plans = [plan for method in methods for plan in _plans(study, method, resolved)]
    plans.sort(key=lambda plan: names.index(plan.task))
    shown = _shareable_names(names, path.parent)
    return [
        msgspec.structs.replace(
            plan, task=shown[plan.task], seed=seed, settings=plan.settings | {"seed": seed}
        )
        for seed in seeds
        for plan in plans
    ]


def _shareable_names(names: list[str], folder: Path) -> dict[str, str]:
    """Name a task with an absolute path by its file, or from `folder` if two would be alike."""
    shown = {name: task_label(name) if os.path.isabs(name) else name for name in names}
    counts = Counter(label.casefold() for label in shown.values())
    alike = [name for name in names if os.path.isabs(name) and counts[shown[name].casefold()] > 1]
    return shown | {name: relative_path(Path(name), folder) for name in alike}


def _plans(study: _Study, method: str, resolved: Mapping[str, Task]) -> list[Job]:
    """Return the method's job on each of its tasks, at seed 0."""
    names = list(resolved)
    named = {name: {"algorithm": name} for name in methods_of(None)} | PRESETS
    with located(f"method {method!r}"):
        table = normalize_keys(study.methods[method]) if isinstance(study.methods, dict) else {}
        method_tasks = _convert({"tasks": table.pop("tasks", names)}, _MethodTasks).tasks
        for key in table:
            if key in _OF_THE_STUDY:
                raise InputError(f"{key} is the same for all; set {_OF_THE_STUDY[key]} at the top.")
        if not table and method.lower() not in named:
            advice = "A method of another name needs settings, as in [methods.NAME]."
            raise InputError(f"{unknown('method', method, named)} {advice}")
        options = named.get(method.lower(), {}) | table
        if options.get("algorithm") == "default" and "algorithm" not in table:
            del options["algorithm"]  # so that its other settings may imply another
        algorithm = method_for(options)
        if not options.keys() & _BUDGETS:
            # A learner's steps would end a search, which takes a thousand times as many, at once.
            budgets = "minutes", "generations" if algorithm.command == "evolve" else "steps"
            options |= {key: limit for key in budgets if (limit := getattr(study, key)) is not None}
        jobs = []
        for name in dict.fromkeys(_find_task(names, listed) for listed in _as_list(method_tasks)):
            settings = resolve(
                algorithm, options | {"task": name, "conditions": study.conditions}, resolved[name]
            )
            stored = msgspec.json.decode(msgspec.json.encode(settings))  # as when read again
            task = resolved[name]
            width = algorithm.width(settings) if algorithm.width and task.simulator else 0
            jobs.append(
                Job(
                    task=name,
                    method=method,
                    seed=0,
                    kind=algorithm.command,
                    settings=stored,
                    episodes=study.episodes,
                    episode_seed=study.episode_seed,
                    task_version=task.version,
                    width=width,
                )
            )
    return jobs


class _MethodTasks(Struct):
    tasks: Names | str


def _convert(values: Mapping[str, Any], kind: type[Keys]) -> Keys:
    for key in values:
        if key not in kind.__struct_fields__:
            raise unknown("key", key, kind.__struct_fields__)
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(plain_problem(error)) from None


def _as_list(names: str | list[str] | Mapping[str, Any]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _check_distinct(what: str, names: list[str]) -> list[str]:
    seen: set[str] = set()
    for name in names:
        if not name.strip():
            raise InputError(f"a {what} has no name.")
        if name.casefold() in seen:
            raise InputError(f"the {what} {name} is given twice.")
        seen.add(name.casefold())
    return names


def _find_task(names: list[str], task: str) -> str:
    if tasks.canonical(task) not in names:
        raise InputError(f"{task!r} is not among the study's tasks: {', '.join(names)}.")
    return tasks.canonical(task)
