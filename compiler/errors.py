"""The two ways in which a command fails on purpose."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """What the user gave cannot be used. The message names the place and the fix."""


class CheckError(RuntimeError):
    """The input was fine, but a check on the result failed."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    choices = list(known)
    nearest = difflib.get_close_matches(name.lower(), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"unknown {what} {name!r}.{hint} Choose from: {', '.join(choices)}.")
