"""Exporting, verifying and showing a policy."""

import os
import tempfile
from pathlib import Path

from msgspec import Struct, structs

from gpcompile.compiler.errors import InputError, located, unknown
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.listing import wrap
from gpcompile.compiler.policy import Policy
from gpcompile.compiler.policy_file import read_policy
from gpcompile.compiler.printing import shortest
from gpcompile.compiler.proofs import Proof, Ranges, prove, prove_rules, with_ranges
from gpcompile.compiler.rendering import SUFFIXES, fill, render
from gpcompile.compiler.rule_listing import RuleListing, listing_of
from gpcompile.compiler.validation import validate
from gpcompile.compiler.vendoring import existing_target, staleness, write_controller
from gpcompile.runtime.tasks import describe
from gpcompile.runtime.tasks.catalog import TASKS
from gpcompile.runtime.verification.controllers import c_compiler
from gpcompile.runtime.verification.sampling import Sample, sample
from gpcompile.runtime.verification.verifying import Verdict, reference_for, verify_file

FORMATS = ("text", "latex", "svg")


class Export(Struct, frozen=True):
    """`passed` is false, and `diff` not empty, only when a check found the files out of date."""

    passed: bool
    summary: str
    target: str
    files: list[str]
    diff: str = ""


class Verification(Struct, frozen=True):
    """One verdict for each file that was run, and one line of `summary` for each."""

    passed: bool
    summary: str
    verdicts: list[Verdict]


class Description(Struct, frozen=True):
    """`equations` are exact, one to a string. `text` is the whole in the format asked for."""

    operations: int
    equations: list[str]
    proved: Proof
    sampled: Sample
    text: str


def load_policy(path: Policy | PathLike) -> Policy:
    """Read and check a policy file, or the one in a run folder. A Policy is only checked."""
    if isinstance(path, Policy):
        validate(path)
        return path
    file = Path(path, "policy.json") if os.path.isdir(path) else Path(path)
    policy = read_policy(file)
    if (task := policy.interface.task) is not None and task in TASKS:
        with located(file):
            describe(task, policy.interface.backend)  # refuses a wrong backend
    return policy


def export(
    policy: Policy | PathLike, output: PathLike, *, target: str | None = None, check: bool = False
) -> Export:
    """Write a standalone controller to `output`, and for C a header beside it.

    `target` is "jax", "numpy" or "c". It defaults to "c" for NAME.c; for NAME.py, to that of the
    existing file, or else "jax". A file that gpcompile did not write is never replaced.
    With `check`, nothing is written, and the result says whether the files are up to date.
    """
    loaded, output = load_policy(policy), Path(output)
    target = existing_target(output) if target is None else target.lower()
    texts = {output.with_name(k): text for k, text in render(loaded, target, output.name).items()}
    files = [str(path) for path in texts]
    if not check:
        write_controller(texts)
        return Export(True, f"Wrote {' and '.join(files)} ({target}).", target, files)
    if diff := staleness(texts):
        summary = f"{output} is out of date or was edited. Export it again, without --check."
        return Export(False, summary, target, files, diff)
    return Export(True, f"{output} is up to date.", target, files)


def verify(policy: Policy | PathLike, file: PathLike | None = None) -> Verification:
    """Run a controller file and hold its actions against the policy's interpreter.

    The file is executed, so give only one that you trust. Without `file`, a fresh controller is
    checked for each target; C is left out, and the summary says so, if there is no compiler.
    """
    reference, remarks = reference_for(load_policy(policy)), []
    if file is not None:
        verdicts = [verify_file(reference, Path(file), str(file))]
    else:
        targets, verdicts = dict(SUFFIXES), []
        try:
            c_compiler()
        except InputError as error:
            del targets["c"]
            remarks.append(f"The c controller was not checked: {error}")
        with tempfile.TemporaryDirectory() as folder:
            for target, suffix in targets.items():
                path = Path(folder, f"controller{suffix}")
                export(reference.policy, path, target=target)
                verdicts.append(verify_file(reference, path, f"The {target} controller"))
    summary = "\n".join([verdict.summary for verdict in verdicts] + remarks)
    return Verification(all(verdict.passed for verdict in verdicts), summary, verdicts)


def show(
    policy: Policy | PathLike, *, format: str = "text", ranges: Ranges | None = None
) -> Description:
    """A policy's equations and size, what is proved about it, and what was only sampled.

    `format` is "text", "latex" or "svg". `ranges` states (low, high) for observations by name,
    in place of the policy's own; None leaves an end open. The SVG of a prototype policy shows
    its memberships along an episode, so that alone simulates the task.
    """
    if format.lower() not in FORMATS:
        raise unknown("format", format, FORMATS)
    loaded = load_policy(policy)
    loaded = structs.replace(loaded, interface=with_ranges(loaded.interface, ranges or {}))
    listing, sampled = listing_of(loaded), sample(loaded)
    if isinstance(listing, RuleListing):
        proved = prove_rules(listing.plan, loaded.interface, listing.mixture)
    else:
        proved = prove(listing.plan, loaded.interface)
    if format.lower() == "latex":
        from gpcompile.compiler.latex import latex  # SymPy is slow to load

        text = latex(listing)
    elif format.lower() == "svg":
        from gpcompile.analysis.pictures import picture_of

        text = picture_of(listing)
    else:
        facts = {"listing": listing, "proved": proved, "sampled": sampled}
        text = fill("review.txt.jinja", **facts, shortest=shortest, wrap=wrap).rstrip()
    return Description(listing.operations, listing.equation_texts(), proved, sampled, text)
