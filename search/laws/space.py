"""The laws that a run's settings allow: the frame, the first model and the size limit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from gpcompile.compiler.errors import InputError
from gpcompile.compiler.ir.graph import Graph, count_operations
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import Expr
from gpcompile.compiler.limits import MAX_OPERATIONS
from gpcompile.compiler.policy.interface import Interface
from gpcompile.compiler.policy.laws import law_of
from gpcompile.compiler.policy.reduction import reduce_equations
from gpcompile.compiler.policy.sketches import parse_sketch, sketch_of, sketch_size
from gpcompile.search.laws import initial
from gpcompile.search.laws.frames import Fill, Frame, Observe, SketchFrame, hold
from gpcompile.search.laws.model import Model, Samples, size_of
from gpcompile.search.laws.opening import open_law
from gpcompile.search.laws.to_genome import stretch_for, tunable, with_finite_constants
from gpcompile.search.method import Origin

SIZE_CEILING = 300  # operations: the most that the default search delivers, unless it is told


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
    """Return the limit for a fit to demonstrations: about five terms for each action."""
    return max(20, 10 * actions)


class Survey(NamedTuple):
    """What is known of the observations before a search begins."""

    samples: Samples
    watch: Callable[[Graph], Observe]  # plays a law, and gives values on its episodes
    dead: Sequence[int] = ()  # those that never move
    commands: Sequence[int] = ()  # those that no action affects


def make_space(
    interface: Interface,
    settings: LawSettings,
    survey: Survey,
    start: Origin | None = None,
    ceiling: int = 0,
) -> LawSpace:
    """Return the space around the sketch or the start. A default limit is at least `ceiling`."""
    space = _make_space(interface, settings, survey, start)
    has_limit = settings.max_operations is not None
    return space if has_limit else space._replace(limit=max(space.limit, ceiling))


def _make_space(
    interface: Interface, settings: LawSettings, survey: Survey, start: Origin | None
) -> LawSpace:
    if settings.sketch:
        frame = SketchFrame(interface, parse_sketch(settings.sketch, interface))
        return _sketch_space(frame, settings, survey)
    if start and start.equations:
        law = law_of(start.equations, interface)
        if settings.structure == "keep":
            frame = SketchFrame(interface, sketch_of(law, interface))
            return _sketch_space(frame, settings, survey)
        opened = open_law(law, interface, survey.watch(start.graph))
        if not opened.is_plain:
            frame = SketchFrame(interface, sketch_of(opened.law, interface), law)
            size = sketch_size(frame.sketch)
            if settings.max_operations is None or size <= settings.max_operations:
                return _sketch_space(frame, settings, survey, opened.fills)
            if opened.has_guards:
                raise InputError(
                    f"the policy needs {size} operations for its guards and what lies around them, "
                    f"more than the limit of {settings.max_operations}. Raise --max-operations."
                )
    model, weights = _whole_model(interface, start)
    model = replace(model, dead=tuple(survey.dead), commands=tuple(survey.commands))
    size = max(count_operations(start.graph) if start else 0, default_size(len(interface.actions)))
    limit = _size_limit(settings, settings.structure, size)
    return LawSpace(Frame(interface), (model, weights), settings.structure, limit)


def _sketch_space(
    frame: SketchFrame, settings: LawSettings, survey: Survey, fills: Mapping[Expr, Fill] = {}
) -> LawSpace:
    first = frame.first_model(survey.samples, survey.dead, survey.commands, fills)
    size = sketch_size(frame.sketch) + default_size(sum(map(len, frame.uses)))
    if fills:  # as for any other start
        size = max(size_of(first[0]), default_size(len(frame.interface.actions)))
    # Inputs wait for a later review, since a law that is still empty reaches few of them.
    untested = frame.find_untested(*first, survey.watch(frame.graph(*first))) & frame.written.keys()
    structure = settings.structure if frame.uses else "keep"
    limit = _size_limit(settings, structure, size)
    return LawSpace(frame, hold(*first, untested), structure, limit)


def _size_limit(settings: LawSettings, structure: str, default: int) -> int:
    if settings.max_operations is not None:
        return settings.max_operations
    return MAX_OPERATIONS if structure == "keep" else default


def _whole_model(interface: Interface, start: Origin | None) -> tuple[Model, Floats]:
    size = len(interface.observations)
    stretch = stretch_for(interface)
    law = law_of(start.equations, interface) if start and start.equations else ()
    if law and (named := reduce_equations(sketch_of(law, interface).written)).names:
        model, weights = initial.model_of(named.graph, size, named.names)
    elif start is not None:
        model, weights = initial.model_of(tunable(with_finite_constants(start.graph)), size)
    elif stretch:
        model, weights = initial.centred_model(size, interface.actions)
    else:
        model, weights = initial.idle_model(size, len(interface.actions))
    pairs = zip(stretch, model.squashed, strict=False)
    reaches = tuple(1 if tanh else gain or 1 for (gain, _), tanh in pairs)
    return replace(model, reaches=reaches), weights
