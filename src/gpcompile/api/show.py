"""Showing a policy."""

from msgspec import Struct, structs

from gpcompile.api.load_policy import load_policy
from gpcompile.compiler.codegen.prototype_listing import listing_of
from gpcompile.compiler.errors import unknown
from gpcompile.compiler.files import PathLike
from gpcompile.compiler.policy.interface import bounds_of
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.proof.proofs import Proof, Ranges, with_ranges
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import shortest, wrap
from gpcompile.runtime.verification.sampling import Sample, sample

FORMATS = ("text", "simplified", "latex", "svg")


class Description(Struct, frozen=True):
    """`equations` are exact, one to a string. `text` is the whole in the format asked for."""

    operations: int
    equations: list[str]
    proved: Proof
    sampled: Sample
    text: str


def show(
    policy: Policy | PathLike,
    *,
    format: str = "text",
    ranges: Ranges | None = None,
    trust: bool = False,
) -> Description:
    """Describe a policy's equations and size, what is proved about it, and what was only sampled.

    `format` is "text", "simplified", "latex" or "svg". `ranges` states (low, high) for
    observations by name, in place of the policy's own; None leaves an end open. The SVG of a
    prototype policy shows its memberships along an episode, so that alone simulates the task, and
    needs `trust` to run code that only the policy names.
    """
    if format.lower() not in FORMATS:
        raise unknown("format", format, FORMATS)
    loaded = load_policy(policy)
    loaded = structs.replace(loaded, interface=with_ranges(loaded.interface, ranges or {}))
    listing = listing_of(loaded)
    sampled = sample(loaded)
    proved = listing.prove()
    if format.lower() == "latex":
        from gpcompile.compiler.views.latex import latex  # SymPy is slow to load

        text = latex(listing)
    elif format.lower() == "simplified":
        from gpcompile.compiler.views.simplified import simplify_equations

        text = simplify_equations(listing)
    elif format.lower() == "svg":
        from gpcompile.analysis.policy_picture import picture_of

        text = picture_of(listing, trust)
    else:
        limits = [
            tuple(float(shortest(end)) for end in bounds_of(action))
            for action in loaded.interface.actions
        ]
        facts = {"listing": listing, "limits": limits, "proved": proved, "sampled": sampled}
        text = fill("text/show.txt.jinja", **facts, shortest=shortest, wrap=wrap).rstrip()
    return Description(listing.operations, listing.equation_texts(), proved, sampled, text)
