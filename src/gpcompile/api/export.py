"""Exporting a controller."""

from pathlib import Path

from msgspec import Struct

from gpcompile.api.load_policy import load_policy
from gpcompile.compiler.codegen.packages import render_package
from gpcompile.compiler.codegen.ports import Ports, mapping_in, read_mapping
from gpcompile.compiler.codegen.targets import render
from gpcompile.compiler.codegen.vendoring import existing_target, read_controller, staleness
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.generated_files import write_generated
from gpcompile.compiler.ir.graph import inputs_read
from gpcompile.compiler.log import working
from gpcompile.compiler.policy.policy import Policy, graph_of


class Export(Struct, frozen=True):
    """`passed` is false, and `diff` not empty, only when a check found the files out of date."""

    passed: bool
    summary: str
    target: str
    files: list[str]
    diff: str = ""


@working("Writing the controller and its test vectors")
def export(
    policy: Policy | PathLike,
    output: PathLike,
    *,
    target: str | None = None,
    check: bool = False,
    package: str | None = None,
    mapping: PathLike | None = None,
) -> Export:
    """Write a standalone controller to `output`, and for C a header beside it.

    `target` is "jax", "numpy" or "c". It defaults to "c" for NAME.c; for NAME.py, to that of the
    existing file, or else "jax". A file that a person made or edited is never replaced.
    With `check`, nothing is written, and the result says whether the files are up to date.

    With `package`, "cmake" or "arduino", `output` is the folder of a C library. `mapping` is a
    file with the robot's own names, units and signs, which the named functions then take.
    """
    loaded = load_policy(policy)
    output = Path(output)
    ports = ports_from(mapping, loaded)
    if package is None:
        target = existing_target(output) if target is None else target.lower()
        rendered = render(loaded, target, output.name, ports)
        texts = {output.with_name(name): text for name, text in rendered.items()}
    elif (target := (target or "c").lower()) == "c":
        texts = render_package(loaded, package.lower(), output, ports)
    else:
        raise InputError("a package is in C. Leave out --target.")
    files = [str(path) for path in texts]
    if not check:
        for path in texts:
            if ports is None and path.is_file() and mapping_in(read_controller(path)):
                raise InputError(
                    f"{path} was exported with a mapping, which its callers rely on. "
                    "Give --mapping again, or delete it."
                )
        write_generated(texts)
        written = f"{' and '.join(files)} ({target})"
        if package:
            written = f"the {package.lower()} package {output}"
        return Export(True, f"Wrote {written}.", target, files)
    if diff := staleness(texts):
        summary = f"{output} is out of date or was edited. Export it again, without --check."
        return Export(False, summary, target, files, diff)
    return Export(True, f"{output} is up to date.", target, files)


def ports_from(mapping: PathLike | None, policy: Policy) -> Ports | None:
    if mapping is None:
        return None
    return read_mapping(Path(mapping), policy.interface, inputs_read(graph_of(policy)))
