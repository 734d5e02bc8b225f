"""The one picture that shows how a policy works."""

from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.prototype_listing import PrototypeListing
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.views.block_diagram import draw
from gpcompile.compiler.views.membership_chart import chart
from gpcompile.runtime import tasks
from gpcompile.runtime.engines.base import engine_for
from gpcompile.runtime.evaluation import Stream, fresh_seeds
from gpcompile.runtime.transfer import check_bounds, check_sizes


def picture_of(listing: Listing) -> str:
    """As SVG: its graph, or for prototypes their memberships from `evaluate`'s first start on."""
    if not isinstance(listing, PrototypeListing):
        return draw(listing)
    own = listing.interface
    if own.task is None:
        raise InputError("memberships are drawn along an episode, but the policy names no task.")
    tasks.forget()
    interface = tasks.describe(own.task, own.backend)
    check_sizes(own, interface)
    check_bounds(own, interface)
    engine = engine_for(interface, threads=1)
    (episode,) = engine.record(listing.mixture.act, fresh_seeds(1, 0, Stream.REPORTING))
    return chart(listing, episode.observations[:-1], episode.rewards.sum())
