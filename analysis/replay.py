"""The page that plays an episode."""

from typing import Any

import numpy as np

from gpcompile.analysis.html import as_link
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.prototype_listing import PrototypeListing
from gpcompile.compiler.policy.policy import UNBOUNDED, Interface
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import printable
from gpcompile.runtime.recording.scenes import Recording

_USUAL_PERIOD = 0.02  # s, for playing a task that states none


def page(listing: Listing, task: Interface, film: Recording, seed: int) -> str:
    episode, scene = film.episode, film.scene
    low, high = np.array([(x.low, x.high) for x in task.actions], float).T
    actions = np.where(np.isnan(episode.actions), 0, episode.actions).clip(low, high)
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
        data |= {"shapes": shapes, "ground": scene.ground, "poses": _rounded(film.frames)}
    elif isinstance(film.frames, list):
        data["pictures"] = [as_link(picture, "image/webp") for picture in film.frames]
    if isinstance(listing, PrototypeListing):
        data |= _prototypes(listing, film)
    return fill(
        "pages/replay.html.jinja",
        title=printable(str(task.task)),
        listing=listing,
        episode=episode,
        seed=seed,
        data=data,
    )


def _prototypes(listing: PrototypeListing, film: Recording) -> dict[str, Any]:
    """Where a state does not give a pose, the episode's nearest moment stands in for it."""
    mixture, seen = listing.mixture, np.nan_to_num(film.episode.observations)
    facts = {"memberships": _rounded(mixture.memberships(seen))}
    if film.scene is not None and (pose_of := film.scene.pose_of) is not None:
        return facts | {"prototypes": _rounded([pose_of(state) for state in mixture.states])}
    return facts | {"nearest": mixture.exponents(seen).argmin(axis=0).tolist()}


def _rounded(values: Any) -> Any:
    """JSON has no NaN, which the last frame of a diverged episode may hold."""
    return np.nan_to_num(np.asarray(values, float), posinf=0, neginf=0).round(4).tolist()
