"""A gait under construction: named values that are weighted sums of what the robot senses."""

from collections.abc import Mapping

from gpcompile.compiler.ir.identifiers import Namer, signal_identifiers
from gpcompile.compiler.law.expressions import FUNCTIONS, PROGRAM_WORDS
from gpcompile.compiler.law.tree import Expr, Line, call, name, rounded, sum_of
from gpcompile.compiler.policy.interface import names_of, rests_of
from gpcompile.search.starts.legs.senses import Signal
from gpcompile.search.starts.legs.walker import Walker
from gpcompile.search.starts.mechanics.coordinates import fixed, fixed_times

ONE = ""  # the quantity whose gain is a sum's offset

_DEADBAND = 0.02  # m/s or rad/s of the commands together
_FADE_RATE = 5  # per second, at which the gait starts and stops


class GaitDraft:
    """`quantities` are what a sum may read. Each is a signal, or a constant.

    They are the walker's signals and, for each of vx, vy and wz, one such as "want_vx" and
    "vx_error". "speed" is the size of want_vx, and "cornering" is want_vx times want_wz.
    """

    def __init__(self, walker: Walker, acceleration: float) -> None:
        """A commanded speed changes by at most `acceleration`, until search tunes that."""
        interface = walker.interface
        words, self.actions = signal_identifiers(
            names_of(interface.observations), names_of(interface.actions)
        )
        self.namer = Namer([*words, *self.actions, *FUNCTIONS, *PROGRAM_WORDS])
        self._rests = rests_of(interface.actions)
        self.lines: list[Line] = []
        self.reaches: dict[str, float] = {}
        self.quantities: dict[str, Signal | float] = {ONE: 1.0, **walker.signals}
        comment = "0 at the first call and then 1, so that a ramp begins at rest"
        self.started = self.add("started", call("prev", fixed(1)), comment)
        commands = {
            axis: self._add_command(axis, goal, acceleration)
            for axis, goal in walker.goal.items()
            if isinstance(goal, Signal)
        }
        for axis, goal in walker.goal.items():
            self._add_error(axis, Signal(commands[axis]) if axis in commands else goal)
        self.speed = call("abs", commands["vx"]) if "vx" in commands else None
        if self.speed:
            self.quantities["speed"] = Signal(self.speed)
        if commands.keys() >= {"vx", "wz"}:
            self.quantities["cornering"] = Signal(commands["vx"] * commands["wz"])
        can_stop = all(axis in commands or not goal for axis, goal in walker.goal.items())
        self.moving = self._add_moving(list(commands.values())) if can_stop else None

    def add(self, word: str, body: Expr, comment: str, reach: float = 0) -> Expr:
        """Add a line under a free name, and return that name."""
        self.lines.append(Line(self.namer.claim(word), body, comment=comment))
        if reach:
            self.reaches[self.lines[-1].name] = reach
        return name(self.lines[-1].name)

    def mix(self, word: str, gains: Mapping[str, float], comment: str, reach: float) -> Expr | None:
        """Add a sum of those quantities that the robot has, or nothing if it has none of them."""
        terms = self.weigh(gains)
        return self.add(word, sum_of(terms), comment, reach) if terms else None

    def weigh(self, gains: Mapping[str, float]) -> list[Expr]:
        """Return an offset for the constants among these quantities, and a term for each signal."""
        found = [(gain, self.quantities[x]) for x, gain in gains.items() if self.quantities.get(x)]
        offsets = [gain * x for gain, x in found if not isinstance(x, Signal)]
        terms = [rounded(sum(offsets), 2)] if offsets else []
        return terms + [x.times(gain) for gain, x in found if isinstance(x, Signal)]

    def estimate_errors(self, lag: float) -> None:
        """Take each speed that no sensor gives to follow its target with a first-order lag.

        Feedback on such an error is a feed-forward for the acceleration. The lag is fixed, or
        search would turn that into a kick.
        """
        for axis in ("vx", "vy"):
            goal = self.quantities[f"want_{axis}"]
            if goal and axis not in self.quantities:
                target = goal.expr if isinstance(goal, Signal) else fixed(goal, 2)
                begun = target if isinstance(goal, Signal) else fixed(goal, 2) * self.started
                error = call("lowpass", begun, fixed(lag, 2)) - target
                comment = f"estimated, since no sensor gives {axis}"
                self.quantities[f"{axis}_error"] = Signal(self.add(f"{axis}_error", error, comment))

    def rest_other_actions(self) -> None:
        """Hold each action that no line assigns at its rest."""
        assigned = {word for line in self.lines if not line.parameters for word in line.names}
        for action, rest in zip(self.actions, self._rests, strict=True):
            if action not in assigned:
                self.lines.append(Line(action, fixed(rest, 7), comment="not part of a leg"))

    def when_moving(self, expr: Expr) -> Expr:
        return self.moving * expr if self.moving else expr

    def _add_command(self, axis: str, goal: Signal, acceleration: float) -> Expr:
        command = fixed_times(goal.scale, goal.expr, digits=3)
        if axis == "wz":  # a sudden turn does not tip the robot over
            return command
        ramp = call("slew", self.started * command, rounded(acceleration, 2))
        return self.add(f"target_{axis}", ramp, "the command, ramped from rest, in m/s")

    def _add_error(self, axis: str, goal: Signal | float) -> None:
        self.quantities[f"want_{axis}"] = goal
        if isinstance(signal := self.quantities.get(axis), Signal):
            if goal:
                target = goal.expr if isinstance(goal, Signal) else fixed(goal, 2)
                error = fixed_times(signal.scale, signal.expr, digits=3) - target
                signal = Signal(self.add(f"{axis}_error", error, "the speed less its target"))
            self.quantities[f"{axis}_error"] = signal

    def _add_moving(self, commands: list[Expr]) -> Expr:
        total = sum_of(call("abs", x) for x in commands)
        is_commanded = Expr("compare", (total, fixed(_DEADBAND)), ">")
        body = call("slew", is_commanded, fixed(_FADE_RATE))
        return self.add("moving", body, "0 without a command: the clock stops and the robot stands")
