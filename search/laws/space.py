"""The laws that a run's settings allow: the frame, the first model and the size limit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from gpcompile.compiler.ir.graph import Graph, count_operations
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.limits import MAX_OPERATIONS
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.reduction import reduce_equations
from gpcompile.compiler.policy.sketches import Sketch, parse_sketch
from gpcompile.search.laws import initial
from gpcompile.search.laws.frames import Frame, SketchFrame
from gpcompile.search.laws.model import Model, Samples
from gpcompile.search.laws.to_genome import stretch_for, tunable


@dataclass(frozen=True)
class LawSettings(Protocol):
    """The settings that the default search shares with distillation."""

    seed: int
    genome: str
    operators: tuple[str, ...]
    max_operations: int | None
    structure: str
    memory: int
    sketch: str | None


class LawSpace(NamedTuple):
    frame: Frame
    first: tuple[Model, Floats]
    structure: str  # "grow", "prune" or "keep"
    limit: int  # operations


def default_size(actions: int) -> int:
    """Return the operations that a person can still review: about five terms for each action."""
    return max(20, 10 * actions)


def make_space(
    interface: Interface,
    settings: LawSettings,
    samples: Samples,
    dead: Sequence[int],
    commands: Sequence[int] = (),
    start: Graph | None = None,
) -> LawSpace:
    """Return the space around the sketch or the start. `dead` observations never move."""
    structure = settings.structure
    sketch = parse_sketch(settings.sketch, interface) if settings.sketch else None
    frame: Frame
    # From a policy, the structure itself may change, and only the names are the sketch's.
    if sketch and (start is None or structure == "keep"):
        frame = SketchFrame(interface, sketch)
        model, weights = frame.first_model(samples, dead, commands)
        structure = structure if sketch.holes else "keep"
    else:
        frame = Frame(interface, settings.genome)
        model, weights = _whole_model(interface, sketch, start)
        model = replace(model, dead=tuple(dead), commands=tuple(commands))
    if settings.max_operations is not None:
        limit = settings.max_operations
    elif structure == "keep":
        limit = MAX_OPERATIONS
    elif model.gaps:
        limit = model.given + default_size(sum(x.uses for x in model.gaps.values()))
    else:
        limit = max(count_operations(start) if start else 0, default_size(len(interface.actions)))
    return LawSpace(frame, (model, weights), structure, limit)


def _whole_model(
    interface: Interface, sketch: Sketch | None, start: Graph | None
) -> tuple[Model, Floats]:
    size = len(interface.observations)
    stretch = stretch_for(interface)
    if sketch and sketch.written.names:
        graph, names = reduce_equations(sketch.written)
        model, weights = initial.model_of(graph, size, names)
    elif start is not None:
        model, weights = initial.model_of(tunable(start), size)
    elif stretch:
        model, weights = initial.centred_model(size, interface.actions)
    else:
        model, weights = initial.idle_model(size, len(interface.actions))
    pairs = zip(stretch, model.squashed, strict=False)
    reaches = tuple(1 if tanh else gain or 1 for (gain, _), tanh in pairs)
    return replace(model, reaches=reaches), weights
