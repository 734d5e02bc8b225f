"""What the HTML pages share."""

import base64
import os
from pathlib import Path

from gpcompile.compiler.errors import InputError

_MARK = b'<meta name="generator" content="gpcompile">'  # from templates/pages/page.html.jinja


def check_page(path: Path) -> None:
    """Called before any work. A page that gpcompile did not write is never replaced."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: a page's name ends in .html.")
    if os.path.isfile(path):
        with path.open("rb") as file:
            if (head := file.read(1000)) and _MARK not in head:
                raise InputError(f"{path} is not gpcompile's own. Move it, or use another name.")


def as_link(content: str | bytes, media_type: str) -> str:
    """An address that holds the content itself, so that a page needs no other file."""
    data = content.encode() if isinstance(content, str) else content
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
