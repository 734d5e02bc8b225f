"""The page that plays an episode."""

import itertools
from typing import Any

import numpy as np

from gpcompile.analysis.html import as_link
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.prototype_listing import PrototypeListing
from gpcompile.compiler.law.tree import Expr, pieces_of, rows_of, term_texts
from gpcompile.compiler.limits import MAX_REVIEWED_OPERATIONS, UNBOUNDED
from gpcompile.compiler.policy.interface import Interface, Signal, guard, names_of
from gpcompile.compiler.policy.terms import Term, read_terms
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import task_label
from gpcompile.runtime.networks.reading import Network
from gpcompile.runtime.recording.scenes import Recording
from gpcompile.runtime.transfer import as_read_by, wiring
from gpcompile.runtime.visits import Visits, node_values

_USUAL_PERIOD = 0.02  # s, for playing a task that states none
_MOST_TRACES = 64


def render_replay(
    law: Listing | Network, task: Interface, recording: Recording, seed: int, about: str = ""
) -> str:
    episode, scene = recording.episode, recording.scene
    actions = guard(np, episode.actions, task.actions)
    data: dict[str, Any] = {
        "period": task.period or _USUAL_PERIOD,
        "timed": task.period is not None,
        "returns": _round_for_json(np.cumsum([0, *episode.rewards])),
    }
    if scene is not None:
        shapes = [
            shape._asdict() | {"points": _round_for_json(shape.points)} for shape in scene.shapes
        ]
        data |= {
            "shapes": shapes,
            "ground": scene.ground,
            "poses": _round_for_json(recording.frames),
        }
    elif isinstance(recording.frames, list):
        data["pictures"] = [as_link(picture, "image/webp") for picture in recording.frames]
    if isinstance(law, PrototypeListing):
        data |= _prototypes(law, task, recording)
    names = names_of(task.actions)
    seen = episode.observations[:-1]
    equations = None
    sensors = {
        k: (observation, observation.name) for k, observation in enumerate(task.observations)
    }
    if isinstance(law, Listing):
        wires = wiring(law.interface, law.used, task)
        names = tuple(law.plan.actions[k] for k in wires.actions)
        places = {wires.observations[k] or 0: law.plan.observations[k] for k in law.used}
        sensors = {k: (task.observations[k], name) for k, name in places.items()}
        equations, data["terms"] = _equations(law, as_read_by(law.policy, task, seen))
    traces = {
        "Actions": list(map(_trace, task.actions, names, actions.T)),
        "Observations": [_trace(*sensor, seen[:, k]) for k, sensor in sensors.items()][
            :_MOST_TRACES
        ],
    }
    data["traces"] = [trace for group in traces.values() for trace in group]
    return fill(
        "pages/replay.html.jinja",
        title=task_label(str(task.task)),
        listing=law if isinstance(law, Listing) else None,
        network=law if isinstance(law, Network) else None,
        equations=equations,
        traces=traces,
        episode=episode,
        seed=seed,
        about=about,
        data=data,
    )


def _trace(signal: Signal, name: str, values: Any) -> dict[str, Any]:
    """Describe one plot. Its axis runs between its limits, or else between its extremes."""
    values = np.nan_to_num(values, posinf=0, neginf=0)
    stated = [end is not None and abs(end) < UNBOUNDED for end in (signal.low, signal.high)]
    ends = np.where(stated, [signal.low or 0, signal.high or 0], [values.min(), values.max()])
    return {
        "name": name,
        "unit": signal.unit,
        "values": _round_to_largest(values, 4),
        "ends": [float(f"{end:.3g}") for end in ends],
        "limits": stated,
    }


def _equations(listing: Listing, seen: Any) -> tuple[list[list[tuple[str, int | None]]], Any]:
    """Split each equation into pieces, with a number for each term, and give the terms' values."""
    if listing.table or listing.operations > MAX_REVIEWED_OPERATIONS:
        return [[(text, None)] for text in listing.equation_texts()], []
    written = read_terms(listing.law, listing.interface)
    equations = []
    terms = list[Term]()
    for lead, body, line in rows_of(written.law):
        pieces: list[tuple[str, int | None]] = []
        stack: list[str | Expr] = [body or "", lead]
        while stack:
            piece = stack.pop()
            if isinstance(piece, str):
                is_joined = pieces and pieces[-1][1] is None
                pieces.append((pieces.pop()[0] + piece if is_joined else piece, None))
            elif piece in written.sums and not line.parameters:
                # A sum inside another stays part of its term.
                pieces += zip(term_texts(piece), itertools.count(len(terms)))
                terms += written.sums[piece]
            else:
                stack += reversed(pieces_of(piece))
        equations.append(pieces)
    visits = Visits(np.nan_to_num(seen)[:, None], np.ones((len(seen), 1), bool))
    values = node_values(written.graph, visits, [term.edges[0][1] for term in terms])
    signs = [-1 if term.negative else 1 for term in terms]
    return equations, [_round_to_largest(series, 3) for series in (values * signs).T]


def _round_to_largest(values: Any, count: int) -> list[float]:
    """Round to so many digits of the largest value, which keeps the page small."""
    size = np.abs(values := np.asarray(values, float)).max(initial=1e-12)
    return list((values.round(count - 1 - int(np.floor(np.log10(size)))) + 0).tolist())


def _prototypes(listing: PrototypeListing, task: Interface, recording: Recording) -> dict[str, Any]:
    """Return the memberships, and a pose for each prototype.

    Where a state does not give a pose, the episode's nearest moment stands in for it.
    """
    mixture = listing.mixture
    observations = np.nan_to_num(recording.episode.observations)
    seen = as_read_by(listing.policy, task, observations)
    in_order = np.array_equal(seen, observations)
    facts = {"memberships": _round_for_json(mixture.memberships(seen))}
    if (
        in_order
        and recording.scene is not None
        and (pose_of := recording.scene.pose_of) is not None
    ):
        return facts | {"prototypes": _round_for_json([pose_of(state) for state in mixture.states])}
    return facts | {"nearest": mixture.exponents(seen).argmin(axis=0).tolist()}


def _round_for_json(values: Any) -> Any:
    """Round, and make NaN 0. JSON has none, but a diverged episode's last frame may."""
    return np.nan_to_num(np.asarray(values, float), posinf=0, neginf=0).round(4).tolist()
