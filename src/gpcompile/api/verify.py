"""Verifying a controller."""

import tempfile
from pathlib import Path

from msgspec import Struct

from gpcompile.api.export import export, ports_from
from gpcompile.api.load_policy import load_policy
from gpcompile.compiler.codegen.targets import TARGETS
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.log import working
from gpcompile.compiler.policy.policy import Policy
from gpcompile.runtime.verification.verify import Verdict, reference_for, verify_file


class Verification(Struct, frozen=True):
    """One verdict for each file that was run, and one line of `summary` for each."""

    passed: bool
    summary: str
    verdicts: list[Verdict]


@working("Verifying the controller")
def verify(
    policy: Policy | PathLike, file: PathLike | None = None, *, mapping: PathLike | None = None
) -> Verification:
    """Run a controller file and hold its actions against the policy's interpreter.

    The file is executed, so give only one that you trust. Without `file`, a fresh controller is
    checked for each target; C is left out, and the summary says so, if there is no compiler.
    `mapping` is the file that the controller was exported with.
    """
    ports = ports_from(mapping, loaded := load_policy(policy))
    reference = reference_for(loaded)
    remarks = []
    if file is not None:
        verdicts = [verify_file(reference, Path(file), str(file), ports)]
    else:
        verdicts = []
        for target in TARGETS.values():
            try:
                target.check_tools()
            except InputError as error:
                remarks.append(f"The {target.name} controller was not checked: {error}")
                continue
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, f"controller{target.suffix}")
                export(reference.policy, path, target=target.name, mapping=mapping)
                verdicts.append(
                    verify_file(reference, path, f"The {target.name} controller", ports)
                )
    summary = "\n".join([verdict.summary for verdict in verdicts] + remarks)
    return Verification(all(verdict.passed for verdict in verdicts), summary, verdicts)
