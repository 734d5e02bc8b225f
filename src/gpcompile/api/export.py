"""Exporting a controller."""

from pathlib import Path

from msgspec import Struct

from gpcompile.api.load_policy import load_policy
from gpcompile.compiler.codegen.targets import render
from gpcompile.compiler.codegen.targets.base import BANNER
from gpcompile.compiler.codegen.vendoring import existing_target, read_controller, staleness
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.generated_files import edited_error, is_intact, write_sealed
from gpcompile.compiler.policy.policy import Policy


class Export(Struct, frozen=True):
    """`passed` is false, and `diff` not empty, only when a check found the files out of date."""

    passed: bool
    summary: str
    target: str
    files: list[str]
    diff: str = ""


def export(
    policy: Policy | PathLike, output: PathLike, *, target: str | None = None, check: bool = False
) -> Export:
    """Write a standalone controller to `output`, and for C a header beside it.

    `target` is "jax", "numpy" or "c". It defaults to "c" for NAME.c; for NAME.py, to that of the
    existing file, or else "jax". A file that a person made or edited is never replaced.
    With `check`, nothing is written, and the result says whether the files are up to date.
    """
    loaded, output = load_policy(policy), Path(output)
    target = existing_target(output) if target is None else target.lower()
    texts = {output.with_name(k): text for k, text in render(loaded, target, output.name).items()}
    files = [str(path) for path in texts]
    if not check:
        for path in texts:
            _check_unsealed(path)
        write_sealed(texts, BANNER)
        return Export(True, f"Wrote {' and '.join(files)} ({target}).", target, files)
    if diff := staleness(texts):
        summary = f"{output} is out of date or was edited. Export it again, without --check."
        return Export(False, summary, target, files, diff)
    return Export(True, f"{output} is up to date.", target, files)


def _check_unsealed(path: Path) -> None:
    """A controller without a checksum still shows an edit to its equations."""
    text = read_controller(path) if path.is_file() else ""
    if is_intact(text) is None and "Equations:" in text:
        from gpcompile.compiler.importers.controller_comment import check_unedited  # loads a parser

        try:
            check_unedited(text)
        except InputError:
            raise edited_error(path) from None
