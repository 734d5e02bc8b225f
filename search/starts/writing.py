"""A linear law as equations that an engineer would write, with names and comments."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from gpcompile.compiler.ir.identifiers import Namer, signal_identifiers
from gpcompile.compiler.ir.intervals import Floats
from gpcompile.compiler.law.expressions import FUNCTIONS, PROGRAM_WORDS
from gpcompile.compiler.law.tree import (
    Expr,
    Law,
    Line,
    call,
    links_of,
    name,
    rounded,
    sum_of,
)
from gpcompile.compiler.policy.interface import Interface, names_of
from gpcompile.search.starts.goals import angles_of, losses_at, moved
from gpcompile.search.starts.limit import LIMIT
from gpcompile.search.starts.linear_law import LinearLaw, Term
from gpcompile.search.starts.naming import (
    Motion,
    name_acceleration,
    name_command,
    name_role,
    name_sum,
)
from gpcompile.search.starts.operating import OperatingPoint
from gpcompile.search.starts.problem import JudgedPlant, Problem
from gpcompile.search.starts.signals import Feedback, Trims
from gpcompile.search.starts.start import Start
from gpcompile.search.starts.symmetry import Twins


class Design(NamedTuple):
    """A linear law in parts, so that a nonlinear one can be built around it.

    Each table is keyed by the words that equations use for the observations or the actions.
    """

    name: str
    problem: Problem
    point: OperatingPoint
    lines: Law  # the named errors, rates, integrals and modes
    feedback: dict[str, Expr]  # for each action
    trim: dict[str, Expr]  # with the feed-forward, for each action whose modes do not hold it
    errors: dict[str, Expr]  # each reading's deviation from the goal
    rates: dict[str, Expr]  # the filtered rate of each reading that has one
    modes: tuple[str, ...]
    comments: dict[str, str]  # for each action's line
    integrates: bool

    @property
    def plant(self) -> JudgedPlant:
        return self.problem.plant

    @property
    def interface(self) -> Interface:
        return self.problem.interface

    @property
    def is_far(self) -> bool:
        """Return whether the linear law alone cannot bring the task's starts to the goal."""
        return self.point.must_swing

    def start(self) -> Start:
        actions = (
            Line(word, _join_sums(self.trim.get(word), law), comment=self.comments[word])
            for word, law in self.feedback.items()
        )
        return Start(self.name, (*self.lines, *actions), self.modes)


def _join_sums(first: Expr | None, second: Expr) -> Expr:
    """Return one flat sum."""
    if first is None or second.word == "0":
        return first or second
    return sum_of([*_split_sum(first), *_split_sum(second)])


def _split_sum(expr: Expr) -> list[Expr]:
    links = links_of(expr)
    rest = [x.args[1] if x.op == "add" else -x.args[1] for x in links]
    return [links[0].args[0] if links else expr, *rest]


def _write_gain(value: float, digits: int = 3) -> Expr:
    """Search does not tune a factor of exactly 1."""
    is_one = abs(float(f"{value:.{digits}g}")) == 1
    return rounded(1.01 * value if is_one else value, digits)


def _strip_suffix(word: str) -> str:
    return word.removesuffix("_error").removesuffix("_angle")


def _write_fixed(value: float) -> Expr:
    """Return a constant that search may not tune, with its sign in front."""
    size = name("pi") if math.isclose(abs(value), math.pi, rel_tol=1e-4) else None
    size = size or call("fixed", rounded(abs(value), 5))
    return -size if value < 0 else size


def _scale(factor: float, expr: Expr) -> Expr:
    if math.isclose(abs(factor), 1, rel_tol=1e-4):
        return expr if factor > 0 else -expr
    return _write_fixed(factor) * expr


class Writer:
    """Writes each named value once, the first time that a line needs it."""

    def __init__(self, problem: Problem, point: OperatingPoint, law: LinearLaw) -> None:
        self.problem = problem
        self.point = point
        self.law = law
        interface = problem.interface
        self.readings, self.actions = signal_identifiers(
            names_of(interface.observations), names_of(interface.actions)
        )
        self.namer = Namer([*self.readings, *self.actions, *FUNCTIONS, *PROGRAM_WORDS])
        self.definitions: dict[str, Line] = {}
        self.lines: list[Line] = []
        self.values: dict[int, Expr] = {}  # by signal
        self.commands: dict[str, Expr] = {}  # those that are sums of readings, by their text

    def design(
        self,
        title: str,
        trims: Trims,
        motions: Sequence[Motion | None],
        twins: Sequence[Twins],
    ) -> Design:
        mixer = self.law.mixer
        for k in sorted(self._find_used_signals()):
            self.values[k] = self._write_signal(self.law.signals[k])
        bodies: dict[int, Expr] = {}
        for group in twins:
            bodies |= self._write_shared(group)
        shared = tuple(dict.fromkeys(x.word for x in bodies.values()))
        single = [k for k in range(len(self.law.modes)) if k not in bodies]
        bodies |= {
            k: self._write_sum(self.law.modes[k], self.values, self._write_integral) for k in single
        }
        if mixer.is_plain:
            words = self.actions
            left = trims.table
            feedback = [bodies[k] for k in range(len(bodies))]
            comments = list(map(self._describe, self.law.modes))
        else:
            words, left = self._write_modes(bodies, trims, motions)
            comments = ["the mixer"] * len(self.actions)
            feedback = [self._write_mix(row, words) for row in mixer.matrix]
        offsets = {
            word: self._write_trim(trims, x) for word, x in zip(self.actions, left, strict=True)
        }
        return Design(
            name=title,
            problem=self.problem,
            point=self.point,
            lines=(*self.definitions.values(), *self.lines),
            feedback=dict(zip(self.actions, feedback, strict=True)),
            trim={word: x for word, x in offsets.items() if x is not None},
            errors=self._index_by_reading(is_rate=False),
            rates=self._index_by_reading(is_rate=True),
            modes=(*shared, *(words[k] for k in single)),
            comments=dict(zip(self.actions, comments, strict=True)),
            integrates=any(x.limit for terms in self.law.modes for x in terms),
        )

    def _index_by_reading(self, is_rate: bool) -> dict[str, Expr]:
        signals = {k: self.law.signals[k] for k in self.values}
        found = {
            int(np.flatnonzero(x.sensors)[0]): self.values[k]
            for k, x in signals.items()
            if x.is_rate == is_rate and np.count_nonzero(x.sensors) == 1
        }
        return {self.readings[k]: found[k] for k in sorted(found)}

    def _define(self, word: str, body: Expr, comment: str) -> Expr:
        self.lines.append(Line(self.namer.claim(word), body, comment=comment))
        return name(self.lines[-1].name)

    def _use(self, definition: Line, *args: Expr) -> Expr:
        if definition.name not in self.definitions:
            word = self.namer.claim(definition.name)
            self.definitions[definition.name] = definition._replace(name=word)
        return call(self.definitions[definition.name].name, *args)

    def _write_mix(self, weights: Floats, words: Sequence[str]) -> Expr:
        """Return a sum with fixed weights. Two that are equally large share one factor."""
        places = np.flatnonzero(weights).tolist()
        sizes = np.abs(weights[places])
        if len(places) == 2 and np.isclose(*sizes) and not np.isclose(sizes[0], 1):
            factor = weights[places[0]]
            return _scale(factor, self._write_mix(weights / factor, words))
        return sum_of(_scale(weights[k], name(words[k])) for k in places)

    def _write_signal(self, signal: Feedback) -> Expr:
        """Return the name of a signal, after writing any line that it needs."""
        stem, kind = name_sum(self.readings, signal.sensors)
        stem = _strip_suffix(stem)
        value = self._write_mix(signal.sensors, self.readings)
        wraps = not signal.is_rate and self._wraps(signal)
        terms = [self._write_rate(value) if signal.is_rate else value]
        if signal.glide.any() and signal.is_rate:
            terms = [
                self._write_rate(_join_sums(value, self._write_mix(-signal.glide, self.readings)))
            ]
        elif signal.glide.any():
            terms.append(-call("rate", self._write_mix(signal.glide, self.readings)))
        if signal.reference.any():
            terms += _split_sum(self._write_mix(-signal.reference, self.readings))
        terms += [_write_fixed(-signal.offset)] * bool(signal.offset)
        body = sum_of(terms)
        if wraps:
            body = _scale(signal.scale, call("wrap", _scale(1 / signal.scale, body)))
        if body.op == "name":
            return body
        word = "_".join(filter(None, [stem, kind, "rate" * signal.is_rate]))
        if signal.is_acceleration:
            comment = "feedback on this makes up for the actuators' lag"
            return self._define(name_acceleration(stem), body, comment)
        if len(terms) == 1 and not wraps:
            comment = (
                "estimated, since no sensor gives it"
                if signal.is_rate
                else f"the {kind} of two readings"
            )
            return self._define(word, body, comment)
        if kind and np.count_nonzero(signal.reference) == 1:
            word = name_command(self.readings[np.flatnonzero(signal.reference)[0]])
        goal = "command" if signal.is_error else "value at the goal"
        return self._define(f"{word}_error", body, f"the reading minus its {goal}")

    def _wraps(self, signal: Feedback) -> bool:
        """Tell whether the error is an angle that can be off by whole turns that do not matter."""
        plant = self.problem.plant
        row = signal.row / signal.scale
        model = plant.model
        places = np.flatnonzero(np.abs(row) > 0.02)
        if places.max() >= model.nv or not angles_of(model)[places].all():
            return False
        if any(
            self.problem.interface.observations[k].wraps for k in np.flatnonzero(signal.sensors)
        ):
            return bool(signal.reference.any() or signal.offset)
        joints = model.dof_jntid[places]
        if not self.point.is_far or (model.jnt_limited + model.jnt_stiffness)[joints].any():
            return False
        turn = np.eye(2 * model.nv)[places[0]]
        motions = np.outer([0.1, 0.1 + 2 * np.pi], turn)
        near, far = (plant.read(moved(plant, self.point.state, x)).observations for x in motions)
        losses = losses_at(plant, self.point.state, motions)[:, self.point.is_goal]
        return bool(np.allclose(*losses) and abs(signal.sensors @ (far - near)) > signal.scale)

    def _write_rate(self, value: Expr) -> Expr:
        if not self.law.smoothing:
            return call("rate", value)
        seconds = rounded(self.law.smoothing, 2)
        rates = sum(self.law.signals[k].is_rate for k in self._find_used_signals())
        if rates == 1:
            return call("lowpass", call("rate", value), seconds)
        reading = name("reading")
        body = call("lowpass", call("rate", reading), seconds)
        integrals = sum(x.limit > 0 for terms in self.law.modes for x in terms)
        wraps = any(x.wraps for x in self.problem.interface.observations)
        if 2 * rates + integrals > self.problem.memory and not wraps:
            # The same filter in one use of memory, which would jump where an angle wraps.
            divisor = call("fixed", rounded(self.law.smoothing, 2))
            body = (reading - call("lowpass", reading, seconds)) / divisor
        comment = "a rate without most of the sensor's noise"
        return self._use(Line("smooth_rate", body, ("reading",), comment), value)

    def _find_used_signals(self) -> set[int]:
        return {x.signal for terms in self.law.modes for x in terms}

    def _clip(self, value: Expr, band: float) -> Expr:
        if band == np.inf:
            return value
        return self._use(LIMIT, value, rounded(band, 2))

    def _write_integral(self, value: Expr, body: Expr) -> Expr:
        comment = "removes the steady error under a constant load"
        return self._define(f"{_strip_suffix(value.word)}_integral", body, comment)

    def _write_sum(
        self, terms: list[Term], values: dict[int, Expr], named: Callable[[Expr, Expr], Expr]
    ) -> Expr:
        products = []
        for signal, gain, band, limit in terms:
            operand = self._clip(values[signal], band)
            if limit:
                operand = named(values[signal], call("integral", operand, rounded(limit, 2)))
            products.append(_write_gain(gain) * operand)
        return sum_of(products)

    def _write_shared(self, twins: Twins) -> dict[int, Expr]:
        """Define the law of some twins, and return each one's use of it."""
        signals = list(next(iter(twins.arguments.values())))
        roles = Namer()
        parameters = {k: roles.claim(name_role(self.problem, self.law.signals[k])) for k in signals}
        values = {k: name(word) for k, word in parameters.items()}
        body = self._write_sum(twins.terms, values, lambda _, integral: integral)
        word = self.namer.claim("axis_law")
        comment = "one law serves the axes that behave alike"
        self.definitions[word] = Line(word, body, tuple(parameters.values()), comment)
        return {
            mode: call(word, *(_scale(factor, self.values[k]) for k, factor in given.values()))
            for mode, given in twins.arguments.items()
        }

    def _write_modes(
        self, bodies: dict[int, Expr], trims: Trims, motions: Sequence[Motion | None]
    ) -> tuple[list[str], Floats]:
        """Write a line for each mode, with its share of the trim. Return the trim that is left."""
        matrix = self.law.mixer.matrix
        shares = np.linalg.lstsq(matrix, trims.table)[0]
        small = 0.005 * np.abs(trims.table).max(axis=0)
        shares[np.abs(shares) <= small] = 0
        left = trims.table - matrix @ shares
        left[np.abs(left) <= 4 * small] = 0
        words = []
        for mode, (share, motion) in enumerate(zip(shares, motions, strict=True)):
            terms = self.law.modes[mode]
            if motion is None:
                stem = "_".join(filter(None, name_sum(self.actions, matrix[:, mode])))
                if terms and not self.law.mixer.is_coupled:
                    stem = _strip_suffix(self.values[terms[0].signal].word)
                motion = Motion(f"{stem}_law", self._describe(terms))
            body = _join_sums(self._write_trim(trims, share), bodies[mode])
            words.append(self._define(motion.name, body, motion.purpose).word)
        return words, left

    def _describe(self, terms: list[Term]) -> str:
        """Say what a mode is for, which stays true whichever of its terms search removes."""
        if not terms:
            return "needs no feedback"
        signals = self.law.signals
        main = max(terms, key=lambda x: (x.limit > 0, signals[x.signal].is_error))
        return f"brings {self.values[main.signal].word} to 0"

    def _write_trim(self, trims: Trims, row: Floats) -> Expr | None:
        terms = [rounded(row[0], 4)] * bool(row[0])
        places = np.flatnonzero(row[1:])
        terms += [
            _write_gain(row[1 + k], 4) * self._write_command(trims.commands[k]) for k in places
        ]
        return sum_of(terms) if terms else None

    def _write_command(self, weights: Floats) -> Expr:
        value = self._write_mix(weights, self.readings)
        if value.op != "name" and value.text not in self.commands:
            word = f"{self.readings[np.flatnonzero(weights)[0]]}_target"
            self.commands[value.text] = self._define(word, value, "the command, from its error")
        return self.commands.get(value.text, value)
