"""Breaking long statements, signatures and lists of generated code into lines."""

import re
from collections.abc import Sequence

from gpcompile.compiler.law.tree import SUMS, Expr, pieces_of

WIDTH = 100
_INDENT = "    "
# Between brackets, lines that each hold only a name, a number or a key.
_SHORT_ITEMS = re.compile(r'(?<=[(\[]\n)(?: +(?:[\w.()"-]+|[\w.]+ [-+] [\w.]+),\n)+(?= *[)\]])')


def break_statement(lead: str, value: Expr, end: str = ";") -> list[str]:
    """Return the lines of `lead`, `value` and `end`, indented for the body of a function."""
    first = f"{_INDENT}{lead} " if lead else _INDENT
    if len(line := first + value.text + end) <= WIDTH or (not lead and value.op != "call"):
        return [line]
    if value.op == "call" and len(first + value.word) < WIDTH:
        return _break_value(first, value, end, _INDENT)
    return [first.rstrip(), *_break_value(2 * _INDENT, value, end, 2 * _INDENT)]


def break_signature(head: str, parameters: Sequence[str]) -> str:
    """Return a function's signature on one line, or with its parameters on the lines below."""
    if len(line := f"{head}({', '.join(parameters)})") < WIDTH:
        return line
    items = [*(f"{parameter}," for parameter in parameters[:-1]), f"{parameters[-1]})"]
    return "\n".join([f"{head}(", *_fill(items, _INDENT)])


def pack_lists(python: str) -> str:
    """Fill lines with the short items that Black puts one to a line, as in a long call."""

    def pack(found: re.Match[str]) -> str:
        lines = found[0].splitlines()
        margin = lines[0].removesuffix(lines[0].lstrip())
        return "".join(f"{line}\n" for line in _fill([x.strip() for x in lines], margin))

    return _SHORT_ITEMS.sub(pack, python)


def _fill(items: Sequence[str], margin: str) -> list[str]:
    """Put as many items on each line as leave room for a semicolon."""
    lines: list[str] = []
    for item in items:
        if lines and len(longer := f"{lines[-1]} {item}") < WIDTH:
            lines[-1] = longer
        else:
            lines.append(margin + item)
    return lines


def _break_value(before: str, value: Expr, after: str, margin: str) -> list[str]:
    """Break at the outermost operator first. `margin` is the indentation of the first line.

    Recursion is safe here, because deep expressions were cut into statements.
    """
    if len(line := before + value.text + after) <= WIDTH or not value.args:
        return [line]
    inner = margin + _INDENT
    if value.op == "call":
        ends = [*[","] * (len(value.args) - 1), ")" + after]
        pairs = zip(value.args, ends, strict=True)
        each = [line for arg, end in pairs for line in _break_value(inner, arg, end, inner)]
        is_flat = len(each) == len(ends)
        return [
            f"{before}{value.word}(",
            *(_fill([x.strip() for x in each], inner) if is_flat else each),
        ]
    lines: list[str] = []
    operands = _split_chain(value)
    for k, (symbol, operand, is_bracketed) in enumerate(operands):
        # An operator of a nested chain goes further in than that of the chain around it.
        start = margin if before == margin or k == 0 else inner
        lead = (start if k else before) + symbol
        end = after if k == len(operands) - 1 else ""
        if not is_bracketed:
            lines += _break_value(lead, operand, end, start)
        elif len(line := f"{lead}({operand.text}){end}") <= WIDTH:
            lines.append(line)
        else:
            deeper = start + _INDENT
            lines += [f"{lead}(", *_break_value(deeper, operand, f"){end}", deeper)]
    return lines


def _split_chain(value: Expr) -> list[tuple[str, Expr, bool]]:
    """Return each operand of a sum or a product, with its symbol and whether it has brackets."""
    family = SUMS if value.op in SUMS else ("mul", "div") if value.op != "neg" else ()
    pieces = pieces_of(value)
    while isinstance(first := pieces[0], Expr) and first.op in family:
        pieces[:1] = pieces_of(first)
    operands = []
    symbol = ""
    for piece in pieces:
        if isinstance(piece, Expr):
            operands.append((symbol.removesuffix("("), piece, symbol.endswith("(")))
            symbol = ""
        elif piece != ")":
            symbol += piece.lstrip()
    return operands
