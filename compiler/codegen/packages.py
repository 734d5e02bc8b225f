"""A C controller as a library for CMake or for Arduino."""

import os
from functools import partial
from pathlib import Path

from gpcompile.compiler.codegen.ports import Ports, column_names
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.codegen.targets import render
from gpcompile.compiler.codegen.targets.base import BANNER
from gpcompile.compiler.codegen.targets.c_interface import field_remark
from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.generated_files import append_checksum
from gpcompile.compiler.ir.identifiers import ascii_word
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.templating import fill

# Besides src/NAME.c and its header: each file's template, and its place.
_PACKAGES = {
    "cmake": {"CMakeLists.txt": "CMakeLists.txt", "self_test.c": "test/self_test.c"},
    "arduino": {
        "library.properties": "library.properties",
        "sketch.ino": "examples/{name}_loop/{name}_loop.ino",
    },
}
# CMake's own targets, and headers that the library's would hide once it is on the include path.
_TAKEN = """
    all arduino assert clean ctype errno features float help install limits m math package signal
    stdbool stddef stdint stdio stdlib string strings test time unistd wchar
"""


def render_package(policy: Policy, kind: str, folder: Path, ports: Ports | None) -> dict[Path, str]:
    """Return the text of each file. The library has the name of its folder."""
    if kind not in _PACKAGES:
        raise unknown("package", kind, _PACKAGES)
    if folder.suffix in (".c", ".py") or os.path.isfile(folder):
        raise InputError(f"a package is a folder, so it cannot go into {folder}.")
    name = ascii_word(Path(os.path.abspath(folder)).name, "controller")
    if name.lower() in _TAKEN.split():
        raise InputError(f"a library cannot be called {name}. Give its folder another name.")
    sources = render(policy, "c", f"{name}.c", ports, kind == "arduino")
    listing = listing_of(policy)
    listing.ports = ports or listing.ports
    texts = {folder / "src" / file: text for file, text in sources.items()}
    context = {"name": name, "listing": listing, "banner": BANNER}
    context["field_remark"] = partial(field_remark, set(listing.used))
    readings, commands = column_names(listing.ports)
    context["log_columns"] = [ascii_word(x, "value") for x in (*readings, *commands)]
    for template, place in _PACKAGES[kind].items():
        comment = "/* {} */" if template.endswith((".c", ".ino")) else "# {}"
        text = fill(f"packages/{template}.jinja", **context)
        ending = f"\n{comment.format('gpcompile checksum: {}')}\n"
        texts[folder / place.format(name=name)] = append_checksum(text, ending)
    return texts
