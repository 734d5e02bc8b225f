"""The one picture that shows how a policy works."""

from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.prototype_listing import PrototypeListing
from gpcompile.compiler.errors import InputError
from gpcompile.compiler.log import notify
from gpcompile.compiler.views.block_diagram import draw
from gpcompile.compiler.views.membership_chart import chart
from gpcompile.runtime.bytecode import actor_of
from gpcompile.runtime.engines import open_engine
from gpcompile.runtime.evaluation import Stream, fresh_seeds
from gpcompile.runtime.tasks import task_of
from gpcompile.runtime.tasks.trust import UntrustedError
from gpcompile.runtime.transfer import as_read_by, graph_for


def picture_of(listing: Listing, trust: bool = False) -> str:
    """Draw a law's graph as SVG, or prototypes' memberships along `evaluate`'s first episode."""
    if not isinstance(listing, PrototypeListing):
        return draw(listing)
    if listing.interface.task is None:
        raise InputError("memberships are drawn along an episode, but the policy names no task.")
    try:
        task = task_of(listing.interface, trust=trust)
    except UntrustedError as error:
        notify(
            f"Note: the memberships are drawn at the prototypes, and not along an episode. {error}"
        )
        return chart(listing, listing.mixture.states, None)
    act = actor_of(graph_for(listing.policy, task), len(task.interface.observations))
    engine = open_engine(task, threads=1)
    (episode,) = engine.record(act, fresh_seeds(1, 0, Stream.REPORTING))
    seen = as_read_by(listing.policy, task.interface, episode.observations[:-1])
    return chart(listing, seen, episode.rewards.sum())
