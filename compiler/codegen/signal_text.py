"""Signals in words and in tables."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from gpcompile.compiler.codegen.evidence_text import RETURNS
from gpcompile.compiler.codegen.ports import Port, Ports
from gpcompile.compiler.policy.envelope import visited_by
from gpcompile.compiler.policy.interface import Signal, rests_of
from gpcompile.compiler.policy.policy import Policy
from gpcompile.compiler.text import align_columns, printable, shortest, span, wrap


def signal_table(signals: Sequence[Signal], words: list[str], used: list[str]) -> list[str]:
    names = zip(signals, words, strict=True)
    ranges = [span(x.low, x.high) for x in signals]
    return align_columns({
        "index": [str(k) for k in range(len(signals))],
        "name": words,
        "unit": [printable(signal.unit) for signal in signals],
        "range": ranges if not used or set(ranges) != {"any"} else [],
        "rest": [shortest(x) for x in rests_of(signals) if any(signal.rest for signal in signals)],
        "used": used,
        "stands for": ["" if x.name == word else f"'{printable(x.name)}'" for x, word in names],
    })  # fmt: skip


def meanings(signals: Mapping[str, Signal]) -> list[str]:
    """Say what each signal means, by identifier. Signals with one meaning share a line."""
    groups = defaultdict(list)
    for word, signal in signals.items():
        gear = signal.gear and f"1 gives {signal.gear} at the joint"
        groups["; ".join(filter(None, (gear, signal.meaning)))].append(word)
    lines = (f"{', '.join(words)}: {printable(text)}." for text, words in groups.items() if text)
    return [line for text in lines for line in wrap(text, 4, "    ")]


def visited_table(policy: Policy, words: Sequence[str], used: Sequence[int]) -> list[str]:
    if not ((visited := visited_by(policy)) and used):
        return []
    evidence = policy.evidence  # a task without a reward has no return to show
    stuck = dict(enumerate(evidence.stuck if evidence and evidence.objective != "margin" else ()))
    returns = ["" if x is None else f"{x:g}" for x in map(stuck.get, used)]
    unstuck = policy.evidence and policy.evidence.unstuck
    baseline = "" if unstuck is None else f" (else {unstuck:g})"
    noun = RETURNS[policy.evidence.objective if policy.evidence else "reward"]
    return align_columns({
        "observation": [words[k] for k in used],
        "visited": [f"{shortest(visited.low[k])} to {shortest(visited.high[k])}" for k in used],
        f"{noun} if stuck at its mean{baseline}": returns,
    })  # fmt: skip


def mapping_lines(ports: Ports, observations: Sequence[str], actions: Sequence[str]) -> list[str]:
    def unit(port: Port) -> str:
        return f", with {port.word} in {printable(port.unit)}" if port.unit else ""

    lines = [
        *(
            f"{observations[x.place]} = {from_robot(x, x.word)}{unit(x)}"
            + (", which may wrap" if ports.wraps.get(x.place) else "")
            for x in ports.observations
        ),
        *(f"{x.word} = {to_robot(x, actions[x.place])}{unit(x)}" for x in ports.actions),
    ]
    return [line for text in lines for line in wrap(text, 4, "    ")]


def from_robot(port: Port, reading: str, literal: Callable[[float], str] = shortest) -> str:
    if port.zero:
        reading = f"{reading} {'-' if port.zero > 0 else '+'} {literal(abs(port.zero))}"
    return _scaled(port, f"({reading})" if port.zero and port.gain != 1 else reading, literal)


def to_robot(port: Port, action: str, literal: Callable[[float], str] = shortest) -> str:
    zero = f" {'+' if port.zero > 0 else '-'} {literal(abs(port.zero))}"
    return _scaled(port, action, literal) + zero * bool(port.zero)


def _scaled(port: Port, value: str, literal: Callable[[float], str]) -> str:
    return {1.0: value, -1.0: f"-{value}"}.get(port.gain, f"{literal(port.gain)} * {value}")
