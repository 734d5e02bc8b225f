"""Evolve tiny robot control policies and compile them to readable, checked source code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gpcompile.api.comparing import diff as diff
    from gpcompile.api.compiling import export as export
    from gpcompile.api.compiling import load_policy as load_policy
    from gpcompile.api.compiling import show as show
    from gpcompile.api.compiling import verify as verify
    from gpcompile.api.evolving import evolve as evolve
    from gpcompile.api.importing import import_policy as import_policy
    from gpcompile.api.learning import learn as learn
    from gpcompile.api.replaying import replay as replay
    from gpcompile.api.reporting import report as report
    from gpcompile.api.simulating import evaluate as evaluate
    from gpcompile.api.simulating import tasks as tasks
    from gpcompile.api.studying import study as study
    from gpcompile.compiler.errors import CheckError as CheckError
    from gpcompile.compiler.errors import InputError as InputError
    from gpcompile.compiler.policy import Policy as Policy

# Each name is loaded on first use, so that a command pays only for the libraries it needs.
_HOMES = {
    "tasks": "api.simulating",
    "evolve": "api.evolving",
    "learn": "api.learning",
    "evaluate": "api.simulating",
    "study": "api.studying",
    "report": "api.reporting",
    "replay": "api.replaying",
    "export": "api.compiling",
    "verify": "api.compiling",
    "show": "api.compiling",
    "diff": "api.comparing",
    "import_policy": "api.importing",
    "load_policy": "api.compiling",
    "Policy": "compiler.policy",
    "InputError": "compiler.errors",
    "CheckError": "compiler.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'gpcompile' has no attribute {name!r}")
    return getattr(import_module(f"gpcompile.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
