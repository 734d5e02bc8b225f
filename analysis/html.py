"""What the HTML pages share."""

import base64
from pathlib import Path

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.generated_files import append_checksum, check_replaceable, write_generated


def check_page(path: Path) -> None:
    """Refuse a page's path before any work is done.

    Called before any work. A page that a person made or edited is never replaced.
    """
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a page's name ends in .html.")
    check_replaceable(path)


def write_page(path: Path, text: str) -> None:
    write_generated({path: append_checksum(text, "<!-- gpcompile checksum: {} -->\n")})


def as_link(content: str | bytes, media_type: str) -> str:
    """Return a data URL that holds the content, so that a page needs no other file."""
    data = content.encode() if isinstance(content, str) else content
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
