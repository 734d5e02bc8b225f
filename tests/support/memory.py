"""Policies with memory and definitions: written out, or drawn by Hypothesis."""

from hypothesis import strategies as st
from msgspec import structs

from gpcompile.compiler.ir.graph import has_memory
from gpcompile.compiler.ir.operators import ATOM, OPERATORS
from gpcompile.compiler.policy.genomes import Cgp, CgpNode, Lgp, LgpLine
from gpcompile.compiler.policy.interface import Signal
from gpcompile.compiler.policy.policy import graph_of
from support.strategies import ordinary, plain_interface, policy_of, weights

# Every processor rounds these alike, so whole sequences of them can be compared.
EXACT = ["add", "add", "sub", "sub", "mul", "min", "max", "abs", "lt", "ge", "where"]
_FORMS = ["rate({})", "lowpass({}, 0.03)", "integral({}, 0.2)", "slew({}, 3)"]
_FORMS += ["prev({})"] * 2

EVERYTHING = """\
deadband(x, w) = x - clip(x, -w, w)
lead(x) = x + 0.05 * rate(x)
echo = 0.9 * prev(echo) + i0
swap = prev(other) + i1
other = 0.5 * prev(swap)
jerk = 1e-5 * rate(lowpass(rate(i1), 0.02))
o0 = 0.1 * lead(i0) + 0.05 * echo - 0.3 * prev(o0) + integral(deadband(i1, 0.1), 0.3)
o1 = 0.2 * lowpass(i0, 0.05) + 0.1 * sin(phase(2 + i0)) + 0.01 * lead(i1) + 0.1 * other + jerk"""


def timed(source, observations=2, actions=2, bound=1.0, period=0.01, wraps=()):
    plain = plain_interface(observations, actions, bound)
    signals = tuple(Signal(x.name, wraps=x.name in wraps) for x in plain.observations)
    return policy_of(source, structs.replace(plain, observations=signals, period=period))


@st.composite
def _cgp(draw, operators):
    cells = draw(st.integers(1, 3))
    nodes = [CgpNode("add", draw(st.integers(0, 1)), 3, draw(weights))]  # reads the first cell
    for count in range(4 + cells, 4 + cells + draw(st.integers(2, 12))):
        first, second = draw(st.integers(count - 2, count - 1)), draw(st.integers(0, count - 1))
        nodes.append(CgpNode(draw(operators), first, second, draw(weights)))
    value = st.integers(0, 2 + cells + len(nodes))
    outputs = 2 + cells + len(nodes), draw(st.sampled_from([3 + cells, 4]))
    return Cgp((draw(ordinary),), tuple(nodes), outputs, cells=draw(st.tuples(*[value] * cells)))


@st.composite
def _lgp(draw, operators):
    cells = draw(st.integers(1, 3))
    last = 3 + cells + 2
    target, operand = st.integers(3, last), st.integers(0, last)
    line = st.builds(LgpLine, target, operators, operand, operand, weights)
    lines = [LgpLine(3, "sub", 0, 3, 0.5), *draw(st.lists(line, min_size=3, max_size=12))]
    return Lgp((draw(ordinary),), 1, (*lines, LgpLine(last, "add", last, 3)), cells=cells)


@st.composite
def _equations(draw, operators, forms):
    lines, later = [], ["part0", "part1", "o0", "o1"]

    def expression(depth, names, forms):
        if not depth:
            return draw(
                st.sampled_from(names) | st.sampled_from(names) | ordinary.map("({})".format)
            )
        operator = OPERATORS[draw(operators)]
        form = operator.spelling.equation
        form = draw(
            st.sampled_from([form if operator.binding == ATOM else f"({form})"] * 4 + forms)
        )
        depths = st.integers(0, depth - 1)
        return form.format(*(expression(draw(depths), names, forms) for _ in range(2)))

    lines.append(f"pure(a, b) = a - {expression(2, ['a', 'b'], [])} * b")
    lines.append(f"keeps(a) = {expression(2, ['a', 'i0'], forms)}")
    lines += ["pair(a):", f"b = {expression(2, ['a', 'i1', 'prev(b)'], forms)}"]
    lines.append(f"return pure(b, a), {expression(1, ['a', 'b'], forms)}")
    lines += ["both(a):", "c, d = pair(a)", "return c - d"]
    lines.append(f"left, right = pair({expression(0, ['i0', 'i1'], [])})")
    forms = [*forms, "pure({}, {})", "keeps({})", "both({})"]
    names = ["i0", "i1", "left", "right", *map("prev({})".format, later)]
    for name in later:
        lines.append(f"{name} = {expression(draw(st.integers(1, 3)), names, forms)}")
        names.append(name)
    lines[-1] += " + " + draw(st.sampled_from(_FORMS)).format("i1")
    return "\n".join(lines)


KINDS = ("cgp", "lgp", "equations")


@st.composite
def policies_with_memory(draw, kind=None, exact=False):
    kind = kind or draw(st.sampled_from(KINDS))
    operators = st.sampled_from(EXACT if exact else [*EXACT, *OPERATORS])
    if kind != "equations":
        genomes = (_cgp if kind == "cgp" else _lgp)(operators)
        return draw(genomes.map(timed).filter(lambda x: has_memory(graph_of(x))))
    forms = _FORMS if exact else [*_FORMS, "phase({})", "lowpass({}, 0.1 + abs({}))"]
    wraps = () if exact else draw(st.sampled_from([(), ("i0",), ("i1",)]))
    return timed(draw(_equations(operators, forms)), wraps=wraps)
