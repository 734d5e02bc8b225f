"""A sketch in which one definition gives the actions of a side, and each side calls it."""

from collections.abc import Sequence

from gpcompile.compiler.ir.identifiers import identifiers
from gpcompile.compiler.law.tree import Expr, Law, Line, call, define, hole, name, rounded, unpack
from gpcompile.compiler.policy.interface import Interface, names_of
from gpcompile.search.laws.to_genome import stretch_for
from gpcompile.search.starts.mirrors.symmetry import Mirror, Pair, Split


class _Names:
    """The names of a task's signals, and new ones that differ from those and from each other."""

    def __init__(self, interface: Interface) -> None:
        words = identifiers(names_of(interface.observations), names_of(interface.actions))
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


def write_law(mirror: Mirror, interface: Interface, hertz: float, reads_other_side: bool) -> Law:
    """Return the sketch, with one hole for each pair of actions. With 0 `hertz`, it has no clock."""
    names = _Names(interface)
    seen, readings = mirror.observations, list(map(name, names.observations))
    lines: list[Line] = []
    arguments: dict[str, tuple[Expr, Expr]] = {}  # for each parameter, on the two sides
    for pair in seen.pairs:
        both = readings[pair.first], _signed(readings[pair.second], pair.sign)
        stem = _stem(names.observations, pair)
        arguments[names.claim(f"this_{stem}" if stem in names.observations else stem)] = both
        if reads_other_side:
            arguments[names.claim(f"other_{stem}")] = both[::-1]
    flipped = [readings[k] for k in seen.flipped]
    arguments |= {names.claim(f"mirrored_{x.word}"): (x, -x) for x in flipped}
    if hertz:
        clock = name(names.claim("clock"))
        lines.append(Line(clock.word, call("phase", rounded(hertz, 2)), comment="one stride"))
        for word, wave in (("beat", "sin"), ("sweep", "cos")):
            flipped.append(name(names.claim(f"clock_{wave}")))
            lines.append(Line(flipped[-1].word, call(wave, clock)))
            arguments[names.claim(word)] = flipped[-1], -flipped[-1]
    kept = [readings[k] for k in seen.kept]
    is_squashed = not stretch_for(interface)  # as in a law from nothing

    def limited(drive: Expr) -> Expr:
        return call("tanh", drive) if is_squashed else drive

    drives = [names.claim(f"{_stem(names.actions, x)}_drive") for x in mirror.actions.pairs]
    limb = "leg" if mirror.limbs == 1 else "side"
    function = names.claim(f"each_{limb}" if limb in names.taken else limb)
    lines += define(
        function,
        list(arguments),
        [Line(drive, hole(*map(name, arguments), *kept)) for drive in drives],
        [limited(name(drive)) for drive in drives],
        comment=f"the law of one {limb}, which the other {limb} mirrors",
    )
    uses = [call(function, *(x[side] for x in arguments.values())) for side in (0, 1)]
    lines.append(unpack([names.actions[x.first] for x in mirror.actions.pairs], uses[0]))
    lines += _assign_second_side(mirror.actions.pairs, uses[1], names)
    for action, operands in _list_middle_operands(mirror, readings, kept, flipped).items():
        lines.append(Line(names.actions[action], limited(hole(*operands))))
    return tuple(lines)


def _assign_second_side(pairs: Sequence[Pair], use: Expr, names: _Names) -> list[Line]:
    """Return the second call, and a line for each action whose sign the mirror reverses."""
    actions = [names.actions[x.second] for x in pairs]
    results = [
        word if pair.sign > 0 else names.claim(f"mirrored_{word}")
        for word, pair in zip(actions, pairs, strict=True)
    ]
    negated = [Line(x, -name(y)) for x, y in zip(actions, results, strict=True) if x != y]
    return [unpack(results, use), *negated]


def _list_middle_operands(
    mirror: Mirror, readings: Sequence[Expr], kept: list[Expr], flipped: list[Expr]
) -> dict[int, list[Expr]]:
    """Return what each action in the mirror plane may read: whatever the mirror treats alike."""
    seen: Split = mirror.observations
    sides = [(readings[x.first], _signed(readings[x.second], x.sign)) for x in seen.pairs]
    sums = kept + [first + second for first, second in sides]
    differences = flipped + [first - second for first, second in sides]
    return dict.fromkeys(mirror.actions.kept, sums) | dict.fromkeys(mirror.actions.flipped, differences)
