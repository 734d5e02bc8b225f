"""The targets that a policy can be exported to."""

import re
from pathlib import PurePath

from gpcompile.compiler.codegen.ports import Ports
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.codegen.targets import c, python
from gpcompile.compiler.codegen.targets.base import Target
from gpcompile.compiler.errors import InputError, unknown
from gpcompile.compiler.generated_files import append_checksum
from gpcompile.compiler.policy.policy import Policy

# Of those with one suffix, the first is the default.
TARGETS = {target.name: target for target in (python.JAX, python.NUMPY, c.C)}


def render(
    policy: Policy, name: str, file_name: str, ports: Ports | None = None, in_flash: bool = False
) -> dict[str, str]:
    """Return the text of each file of a controller by name: `file_name`, and for C its header."""
    if name not in TARGETS:
        raise unknown("target", name, TARGETS)
    target = TARGETS[name]
    if PurePath(file_name).suffix != target.suffix:
        raise InputError(f"{file_name}: a {name} controller's name ends in {target.suffix}.")
    if PurePath(file_name).stem in target.libraries:
        raise InputError(f"{file_name} would hide a library that it needs. Use another name.")
    ending = f"\n{target.comment.format('gpcompile checksum: {}')}\n"
    if (listing := listing_of(policy)).cells and target.run_steps is None:
        raise InputError(f"the {name} target cannot take a policy with memory.")
    listing.ports = ports or listing.ports
    listing.in_flash = in_flash
    files = target.render(listing, file_name)
    return {file: append_checksum(text, ending) for file, text in files.items()}


def target_of(file_name: str, text: str = "") -> Target:
    """Return the target that a file's name, and its text if it exists, call for."""
    fitting = [x for x in TARGETS.values() if x.suffix == PurePath(file_name).suffix]
    if not fitting:
        suffixes = " or ".join(dict.fromkeys(x.suffix for x in TARGETS.values()))
        raise InputError(f"{file_name}: a controller's name ends in {suffixes}.")
    return next((x for x in fitting if re.search(x.signature, text, re.MULTILINE)), fitting[0])
