"""The active graph as an SVG block diagram.

Each equation is a tree that flows from left to right. As in a circuit diagram, a value that is
used elsewhere is joined by its name and not by a wire, so no wires cross at any size.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from gpcompile.compiler.codegen.expressions import recalled_name
from gpcompile.compiler.codegen.listing import Listing
from gpcompile.compiler.codegen.naming import is_sum, row_of
from gpcompile.compiler.codegen.statements import Plan, operands_as_read
from gpcompile.compiler.ir.graph import RECALLS
from gpcompile.compiler.ir.operators import ATOM
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import shortest, task_label

_CHARACTER = 7.3  # pixels, in a 12 px monospaced font
_PADDING = 18
_GAP = 34
_ROW = 30
_MARGIN = 20
_TOP = 84
_TIMES = "\N{MULTIPLICATION SIGN}"
_MINUS = "\N{MINUS SIGN}"
_LEGEND = ("observation", "constant", "named value", "action")

Shares = Mapping[tuple[int, int], float]  # by a node and its operand


@dataclass
class _Block:
    label: str
    kind: str = "operator"
    sources: list["_Block"] = field(default_factory=list)
    port: str = ""  # written on the wire that leaves it
    share: float | None = None  # of an action, that flows along that wire
    x: int = 0
    y: int = 0
    bend: int = 0  # where its wire leaves its own row, clear of the blocks beside it

    @property
    def width(self) -> int:
        return round(len(self.label) * _CHARACTER) + _PADDING


def draw(listing: Listing, shares: Shares | None = None) -> str:
    """Return the diagram as SVG. With `shares`, a wire is as wide as what it carries."""
    plan = listing.plan
    actions = set(plan.actions)
    shares = shares or {}
    roots = [
        _Block(
            name,
            "named" if actions.isdisjoint(name.split(", ")) else "action",
            [_build_tree(plan, shares, k, name)],
        )
        for name, k in plan.statements
    ]
    if shares:
        for (name, k), root in zip(plan.statements, roots, strict=True):
            flows = sum(share for (_, operand), share in shares.items() if operand == k)
            root.sources[0].share = min(flows + (1 if name in actions else 0), 1)
    columns = [roots]
    while sources := [source for block in columns[-1] for source in block.sources]:
        columns.append(sources)
    right = _place_columns(columns)
    bottom = _TOP
    for root in roots:
        bottom = _place_rows(root, bottom) + _ROW // 2
    legend = []
    x = _MARGIN
    for label in _LEGEND:
        legend.append(_Block(label, label.split()[0], x=x, y=_TOP - 34))
        x += legend[-1].width + 8
    title = f"{task_label(listing.interface.task or 'policy')}: {listing.size()}"
    width = max(right, x, _MARGIN + round(1.2 * _CHARACTER * len(title))) + _MARGIN
    blocks = [block for column in columns for block in column] + legend
    return fill(
        "figures/graph.svg.jinja", title=title, blocks=blocks, width=width, height=bottom
    ).rstrip()


def _build_tree(plan: Plan, shares: Shares, k: int, defining: str = "") -> _Block:
    """Return the blocks that compute node k.

    Recursion is safe here, because long expressions were cut into statements.
    """
    nodes = plan.graph.nodes
    node = nodes[k]
    if node.op == "input":
        return _Block(plan.observations[int(node.value)], "observation")
    if node.op == "const":
        return _Block(_number(node.value), "constant")
    if plan.names.get(k, defining) != defining:
        return _Block(plan.names[k], "named")
    if node.op in RECALLS:
        return _Block(f"prev({recalled_name(plan, k)})", "named")
    args = operands_as_read(plan.graph, k, plan.names)
    varying = [
        replace(_build_tree(plan, shares, arg), share=shares.get((k, arg)))
        for arg in args
        if nodes[arg].op != "const"
    ]
    if is_sum(node):
        first = varying[0]
        if len(varying) == 1 and (node.op == "add" or nodes[args[1]].op == "const"):
            offset = next(nodes[arg].value for arg in args if nodes[arg].op == "const")
            sign = _MINUS if (offset < 0) == (node.op == "add") else "+"
            return _Block(f"{sign} {_number(abs(offset))}", sources=varying)
        if len(varying) == 2:
            varying[1].port = _MINUS if node.op == "sub" else ""
            terms = first.sources if first.label == "sum" and first.sources else [first]
            return _Block("sum", sources=[*terms, varying[1]])
    if node.op == "mul":
        weight = f" {_number(nodes[args[0]].value)}" if len(varying) == 1 else ""
        return _Block(_TIMES + weight, sources=varying)
    ports = "xy" if len(varying) < 3 else [f"x{k + 1}" for k in range(len(varying))]
    operator = row_of(node)
    letters = iter(ports)
    is_plain = operator.arity == 1 or node.op in ("min", "max")
    if operator.binding == ATOM and is_plain and len(varying) == operator.arity:
        return _Block(operator.name, sources=varying)
    if len(varying) > 1:
        for block, port in zip(varying, ports, strict=False):
            block.port = port
    words = [_number(nodes[a].value) if nodes[a].op == "const" else next(letters) for a in args]
    return _Block(operator.spelling.equation.format(*words), sources=varying)


def _number(value: float) -> str:
    return shortest(value).replace("-", _MINUS)


def _place_columns(columns: list[list[_Block]]) -> int:
    """Set each block's x, and return the right edge.

    Leaves line up on the left, and the rest by their distance from a result.
    """
    leaves = [block for column in columns for block in column if not block.sources]
    x = _MARGIN + max(leaf.width for leaf in leaves)
    for leaf in leaves:
        leaf.x = x - leaf.width
    for column in reversed(columns):
        inner = [block for block in column if block.sources]
        for block in inner:
            block.x = x + _GAP
        x = max((block.x + block.width for block in inner), default=x)
        for block in column:
            block.bend = x
    return x


def _place_rows(block: _Block, top: int) -> int:
    """Give each leaf a row from `top` down, and return the next free one."""
    if not block.sources:
        block.y = top + _ROW // 2
        return top + _ROW
    for source in block.sources:
        top = _place_rows(source, top)
    block.y = (block.sources[0].y + block.sources[-1].y) // 2
    return top
