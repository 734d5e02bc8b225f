"""The example robots, for those who have no clone."""

import os
from pathlib import Path

from msgspec import Struct

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike, read_text, write_output

_SHIPPED = Path(__file__).parents[1] / "example_files"


class Examples(Struct, frozen=True):
    folder: str
    files: list[str]


def examples(output: PathLike = "examples") -> Examples:
    """Write the example robots' models and task files, and the tutorial's, into a folder."""
    sources = (
        path for part in ("robots", "wheel") for path in sorted((_SHIPPED / part).glob("*.*"))
    )
    texts = {Path(output) / source.relative_to(_SHIPPED): read_text(source) for source in sources}
    missing = {path: text for path, text in texts.items() if not os.path.lexists(path)}
    for path in texts.keys() - missing.keys():
        if read_text(path) != texts[path]:
            raise InputError(f"{path} differs from the example. Move it, or choose another folder.")
    for path, text in missing.items():
        write_output(path, text)
    return Examples(str(output), list(map(str, texts)))
