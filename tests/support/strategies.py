"""Policies and observations for tests: written out, or drawn by Hypothesis."""

import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gpcompile.compiler.ir.operators import ATOM, OPERATORS
from gpcompile.compiler.policy.genomes import Cgp, CgpNode, Lgp, LgpLine
from gpcompile.compiler.policy.interface import Interface, Signal
from gpcompile.compiler.policy.policy import Equations, Policy, Provenance
from gpcompile.compiler.policy.prototypes import Prototype, Prototypes


def plain_interface(observations, actions, bound=1.0):
    """Signals called i0, i1, .. and o0, o1, .., or else by the names given."""

    def names(signals, letter):
        return [f"{letter}{k}" for k in range(signals)] if isinstance(signals, int) else signals

    return Interface(
        observations=tuple(Signal(name) for name in names(observations, "i")),
        actions=tuple(Signal(name, "", -bound, bound) for name in names(actions, "o")),
    )


def policy_of(source, interface):
    """A policy from a genome, or from equations as text."""
    if isinstance(source, str):
        source = Equations(tuple(source.splitlines()))
    return Policy(interface=interface, source=source, provenance=Provenance(command="test"))


def equations(text, observations=3, actions=1, bound=1e6):
    """The wide default bound lets a test see values as they are before the clip."""
    return policy_of(text, plain_interface(observations, actions, bound))


TWO_PROTOTYPES = policy_of(
    Prototypes(
        0.5,
        (1.0, 2.0),
        (Prototype(3.0, (0.5, 0.0), (10.0, 20.0)), Prototype(1.0, (-4.0, 0.25), (11.0, 24.0))),
    ),
    plain_interface(["height", "speed"], ["hip", "knee"]),
)


def every_operator(kind):
    """An action for each operator on (i0, i1), on (i0, i0) and on (0, i1)."""
    genes = [(op, *pair) for op in OPERATORS for pair in [(0, 1), (0, 0), (2, 1)]]
    if kind == "cgp":
        nodes = tuple(CgpNode(*gene, 0.5) for gene in genes)
        source = Cgp((0.0,), nodes, tuple(range(3, 3 + len(genes))))
    elif kind == "lgp":
        source = Lgp((0.0,), 0, tuple(LgpLine(3 + k, *gene) for k, gene in enumerate(genes)))
    else:
        names = ("i0", "i1", "0")
        source = "\n".join(
            f"o{k} = " + OPERATORS[op].spelling.equation.format(names[first], names[second])
            for k, (op, first, second) in enumerate(genes)
        )
    return policy_of(source, plain_interface(2, len(genes), bound=3.0))


operators = st.sampled_from([*OPERATORS, "add", "sub", "sub", "mul", "div"])
ordinary = st.floats(-4, 4, width=32) | st.integers(-300, 300).map(lambda n: n / 100)
finite = st.floats(width=32, allow_nan=False, allow_infinity=False)
constants = st.one_of(st.sampled_from([0.0, 1.0, 0.1, -1.0]), ordinary, ordinary, finite)
weights = st.just(1.0) | ordinary


def observations(size, count=16):
    special = st.sampled_from([0.0, np.inf, -np.inf, np.nan])
    element = st.floats(-4, 4, width=32) | st.floats(width=32) | special
    return arrays(np.float32, (count, size), elements=element)


def _stretches(actions):
    return st.just(()) | st.tuples(*[st.tuples(weights, ordinary)] * actions)


def _earlier(count):
    """Leans to recent values. With uniform operands, few genes would be active."""
    return st.integers(1, min(count, 3)).map(lambda back: count - back) | st.integers(0, count - 1)


@st.composite
def cgp_genomes(draw, observations, actions):
    fixed = tuple(draw(st.lists(constants, max_size=3)))
    inputs, nodes = observations + len(fixed), []
    for count in range(inputs, inputs + draw(st.integers(4, 20))):
        first, second = draw(_earlier(count)), draw(st.integers(0, count - 1))
        nodes.append(CgpNode(draw(operators), first, second, draw(weights)))
    outputs = tuple(draw(_earlier(inputs + len(nodes))) for _ in range(actions))
    return Cgp(fixed, tuple(nodes), outputs, draw(_stretches(actions)))


@st.composite
def lgp_genomes(draw, observations, actions):
    fixed, extra = tuple(draw(st.lists(constants, max_size=3))), draw(st.integers(0, 2))
    inputs = observations + len(fixed)
    registers = inputs + extra + actions
    target, operand = st.integers(inputs, registers - 1), st.integers(0, registers - 1)
    line = st.builds(LgpLine, target, operators, _earlier(registers), operand, weights)
    lines = tuple(draw(st.lists(line, min_size=4, max_size=20)))
    return Lgp(fixed, extra, lines, draw(_stretches(actions)))


@st.composite
def equation_texts(draw, observations, actions):
    names, lines = [f"i{k}" for k in range(observations)], []

    def expression(depth):
        if not depth:
            return draw(st.sampled_from(names) | st.sampled_from(names) | constants.map(_number))
        operator = OPERATORS[draw(operators)]
        operands = [expression(draw(st.integers(0, depth - 1))) for _ in range(operator.arity)]
        text = operator.spelling.equation.format(*operands)
        return text if operator.binding == ATOM else f"({text})"

    if draw(st.integers(0, 2)) == 0:
        outer = names.copy()
        names += ["side"]
        lines += ["leg(side):", f"lift = {expression(2)}"]
        names += ["lift"] * 3
        lines.append(f"return {expression(1)}, {expression(draw(st.integers(0, 2)))}, lift")
        names[:] = outer
        lines.append(f"hip, {draw(st.sampled_from(['_', 'spare']))}, knee = leg({expression(0)})")
        names += ["hip", "knee"]
        lines.append(f"_, ankle, toe = leg({expression(1)})")
        names += ["ankle", "toe"]
    helpers = [f"part{k}" for k in range(draw(st.integers(0, 3)))]
    for name in helpers + [f"o{k}" for k in range(actions)]:
        lines.append(f"{name} = {expression(draw(st.integers(1, 4)))}")
        names.append(name)
    return "\n".join(lines)


def _number(value):
    return f"({value!r})"


SOURCES = {"cgp": cgp_genomes, "lgp": lgp_genomes, "equations": equation_texts}


@st.composite
def policies(draw, kind=None):
    size, actions = draw(st.integers(2, 4)), draw(st.integers(1, 3))
    source = draw(SOURCES[kind or draw(st.sampled_from(list(SOURCES)))](size, actions))
    return policy_of(source, draw(_interfaces(size, actions)))


@st.composite
def prototype_policies(draw):
    size, actions = draw(st.integers(1, 4)), draw(st.integers(1, 3))
    positive = st.sampled_from([1.0, 1.0, 0.01, 0.3, 7.0])
    weight = st.floats(0, 8, width=32) | st.sampled_from([1.0, 1e-6, 300.0, 1e6])
    rule = st.builds(
        Prototype, weight, st.tuples(*[ordinary] * actions), st.tuples(*[ordinary] * size)
    )
    rules = tuple(draw(st.lists(rule, min_size=1, max_size=6)))
    source = Prototypes(draw(positive), draw(st.tuples(*[positive] * size)), rules)
    return policy_of(source, draw(_interfaces(size, actions)))


@st.composite
def _interfaces(draw, size, actions):
    bounds = st.sampled_from([(-1.0, 1.0), (-1.0, 1.0), (-0.4, 3.0), (0.25, 2.0)])
    signals = tuple(Signal(f"o{k}", "", *draw(bounds)) for k in range(actions))
    inputs = plain_interface(size, actions).observations
    return Interface(observations=inputs, actions=signals)
