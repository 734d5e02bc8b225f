"""The page that plays an episode."""

from typing import Any

import numpy as np

from gpcompile.analysis.html import as_link
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.prototype_listing import PrototypeListing
from gpcompile.compiler.limits import UNBOUNDED
from gpcompile.compiler.policy.interface import Interface, guard, names_of
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import task_label
from gpcompile.runtime.networks.reading import Network
from gpcompile.runtime.recording.scenes import Recording
from gpcompile.runtime.transfer import as_read_by, wiring

_USUAL_PERIOD = 0.02  # s, for playing a task that states none


def page(law: Listing | Network, task: Interface, recording: Recording, seed: int) -> str:
    episode, scene = recording.episode, recording.scene
    low, high = np.array([(x.low, x.high) for x in task.actions], float).T
    actions = guard(np, episode.actions, task.actions)
    # An action without bounds is drawn between the most that it reached.
    low = np.where(low > -UNBOUNDED, low, actions.min(axis=0) - 1e-3)
    high = np.where(high < UNBOUNDED, high, actions.max(axis=0) + 1e-3)
    data: dict[str, Any] = {
        "period": task.period or _USUAL_PERIOD,
        "timed": task.period is not None,
        "returns": _rounded(np.cumsum([0, *episode.rewards])),
        "actions": _rounded(actions.T),
        "bounds": _rounded(np.column_stack([low, high])),
    }
    if scene is not None:
        shapes = [x._asdict() | {"points": _rounded(x.points)} for x in scene.shapes]
        data |= {"shapes": shapes, "ground": scene.ground, "poses": _rounded(recording.frames)}
    elif isinstance(recording.frames, list):
        data["pictures"] = [as_link(picture, "image/webp") for picture in recording.frames]
    if isinstance(law, PrototypeListing):
        data |= _prototypes(law, task, recording)
    if isinstance(law, Network):
        names, listing = list(names_of(task.actions)), None
    else:
        names = [law.plan.actions[k] for k in wiring(law.interface, law.used, task).actions]
        listing = law
    return fill(
        "pages/replay.html.jinja",
        title=task_label(str(task.task)),
        listing=listing,
        network=None if listing else law,
        actions=names,
        episode=episode,
        seed=seed,
        data=data,
    )


def _prototypes(listing: PrototypeListing, task: Interface, recording: Recording) -> dict[str, Any]:
    """Where a state does not give a pose, the episode's nearest moment stands in for it."""
    mixture, observations = listing.mixture, np.nan_to_num(recording.episode.observations)
    seen = as_read_by(listing.policy, task, observations)
    in_order = np.array_equal(seen, observations)
    facts = {"memberships": _rounded(mixture.memberships(seen))}
    if (
        in_order
        and recording.scene is not None
        and (pose_of := recording.scene.pose_of) is not None
    ):
        return facts | {"prototypes": _rounded([pose_of(state) for state in mixture.states])}
    return facts | {"nearest": mixture.exponents(seen).argmin(axis=0).tolist()}


def _rounded(values: Any) -> Any:
    """JSON has no NaN, which the last frame of a diverged episode may hold."""
    return np.nan_to_num(np.asarray(values, float), posinf=0, neginf=0).round(4).tolist()
