"""The ways in which a command fails on purpose."""

import difflib
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_MOST_CHOICES = 40


class InputError(ValueError):
    """What the user gave cannot be used. The message names the place and the fix."""

    def __init__(self, message: str) -> None:
        # A message may quote a name or a number, which a file can make as long as itself.
        super().__init__(re.sub(r"(\S{60})\S{240,}(\S{20})", r"\1..\2", message))


class DiskError(InputError):
    """A file could not be written, as on a full disk."""


class CheckError(RuntimeError):
    """The input was fine, but a check on the result failed."""


class DeviceError(CheckError):
    """A GPU failed at its work."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `known`, with the nearest one that is."""
    choices = list(known)
    spellings = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(name[:200].lower(), spellings, n=1)
    hint = f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(choices[:_MOST_CHOICES]) + (", .." if choices[_MOST_CHOICES:] else "")
    return InputError(f"unknown {what} {name!r}.{hint} Choose from: {listed}.")


def plain_problem(error: Exception) -> str:
    """Describe what msgspec found wrong with a value, as "key: what was expected."."""
    expected, _, place = str(error).replace("`", "").replace(" | null", "").partition(" - at $.")
    return f"{place}: {expected[0].lower()}{expected[1:]}.".removeprefix(": ")


def check_version(stated: int, newest: int) -> None:
    if stated > newest:
        raise InputError(
            f"its format version is {stated}, but this gpcompile reads up to version {newest}. "
            "Upgrade gpcompile."
        )


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place`, such as a file's name, before the message of any InputError inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
