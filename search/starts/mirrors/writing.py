"""A sketch in which one definition gives the actions of a side, and each side calls it."""

from collections.abc import Sequence

import numpy as np

from gpcompile.compiler.ir.identifiers import signal_identifiers
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.tree import (
    Expr,
    Line,
    call,
    define,
    hole,
    name,
    rounded,
    sum_of,
    unpack,
)
from gpcompile.compiler.policy.interface import Interface, names_of, stretch_of
from gpcompile.search.laws.to_genome import stretch_for
from gpcompile.search.starts.mirrors.symmetry import Mirror, Pair
from gpcompile.search.starts.start import Start

_AMPLITUDE = 0.7  # of an action's half range: enough for the clock to set the rhythm


class _Names:
    """The names of a task's signals, and new ones that differ from those and from each other."""

    def __init__(self, interface: Interface) -> None:
        words = signal_identifiers(names_of(interface.observations), names_of(interface.actions))
        self.observations, self.actions = words
        self.taken = {word.lower() for word in (*self.observations, *self.actions)}

    def claim(self, word: str) -> str:
        numbered = (f"{word}_{k}" for k in range(2, len(self.taken) + 3))
        free = next(x for x in (word, *numbered) if x.lower() not in self.taken)
        self.taken.add(free.lower())
        return free


def _stem(words: Sequence[str], pair: Pair) -> str:
    """Return "knee_rate" for "left_knee_rate" and "right_knee_rate"."""
    first, second = (words[k].split("_") for k in pair[:2])
    shared = [x for x in first if x in second]
    return "_".join(shared if shared and shared[0].isidentifier() else first)


def _signed(expr: Expr, sign: int) -> Expr:
    return expr if sign > 0 else -expr


def write_start(
    mirror: Mirror, interface: Interface, hertz: float, phases: Floats, is_coupled: bool
) -> Start:
    """Return a law in which each pair of actions follows a clock, with the sides in antiphase.

    There is one of the `phases` for each pair. All feedback begins with a gain of 0. A side that
    `is_coupled` also reads the other side's sensors.
    """
    names = _Names(interface)
    seen, readings = mirror.observations, list(map(name, names.observations))
    clock, sine, cosine = (name(names.claim(x)) for x in ("clock", "clock_sin", "clock_cos"))
    lines = [
        Line(clock.word, call("phase", rounded(hertz, 2)), comment="one turn for each stride"),
        Line(sine.word, call("sin", clock)),
        Line(cosine.word, call("cos", clock)),
    ]
    # What each parameter is on the first side and on the second.
    arguments = {names.claim("beat"): (sine, -sine), names.claim("sweep"): (cosine, -cosine)}
    for pair in seen.pairs:
        stem = _stem(names.observations, pair)
        word = names.claim(f"this_{stem}" if stem in names.observations else stem)
        arguments[word] = readings[pair.first], _signed(readings[pair.second], pair.sign)
        if is_coupled:
            arguments[names.claim(f"other_{stem}")] = arguments[word][::-1]
    for k in seen.flipped:
        arguments[names.claim(f"mirrored_{readings[k].word}")] = readings[k], -readings[k]
    beat, sweep, *_ = map(name, arguments)
    kept = [readings[k] for k in seen.kept]
    drives = []
    for pair, phase in zip(mirror.actions.pairs, phases, strict=True):
        amplitude = _AMPLITUDE * stretch_of(interface.actions[pair.first])[0]
        terms = [rounded(amplitude * np.cos(phase), 2) * beat]
        terms += [rounded(amplitude * np.sin(phase), 2) * sweep, *(0 * x for x in kept)]
        drives.append(Line(names.claim(f"{_stem(names.actions, pair)}_drive"), sum_of(terms)))

    def limit(drive: Expr) -> Expr:  # as in a law from nothing
        return drive if stretch_for(interface) else call("tanh", drive)

    limb = "leg" if mirror.limbs == 1 else "side"
    function = names.claim(f"each_{limb}" if limb in names.taken else limb)
    comment = f"the law of one {limb}, which the other mirrors half a stride later"
    definition = define(
        function, list(arguments), drives, [limit(name(x.name)) for x in drives], comment
    )
    first, second = (call(function, *side) for side in zip(*arguments.values(), strict=True))
    lines += [*definition, unpack([names.actions[x.first] for x in mirror.actions.pairs], first)]
    lines += _assign_second_side(mirror.actions.pairs, second, names)
    lines += [Line(names.actions[k], limit(hole(*kept))) for k in mirror.actions.kept]
    flipped = [sine, cosine, *(readings[k] for k in seen.flipped)]
    lines += [Line(names.actions[k], limit(hole(*flipped))) for k in mirror.actions.flipped]
    modes = tuple(x.head for x in definition[:-1])
    title = f"{'coupled' if is_coupled else 'mirrored'} gait at {hertz:.2g} Hz"
    return Start(title, tuple(lines), modes, is_gait=True)


def _assign_second_side(pairs: Sequence[Pair], use: Expr, names: _Names) -> list[Line]:
    """Return the second call, and a line for each action whose sign the mirror reverses."""
    actions = [names.actions[x.second] for x in pairs]
    results = [
        word if pair.sign > 0 else names.claim(f"mirrored_{word}")
        for word, pair in zip(actions, pairs, strict=True)
    ]
    negated = [Line(x, -name(y)) for x, y in zip(actions, results, strict=True) if x != y]
    return [unpack(results, use), *negated]
