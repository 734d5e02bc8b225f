"""Which line or term of a law each comment is about."""

import re
from collections import defaultdict
from collections.abc import Iterator

from lark import Token

from gpcompile.compiler.law.tree import SUMS, Expr, Line, rewrite, with_comment

_COMMENT_MARKS = re.compile(r"^[ \t]*(#+|//+|%+|/?\*+(?!/))|\*+/$", re.MULTILINE)


def attach_comments(
    lines: list[Line], statements: list[list[Token]], comments: list[Token]
) -> Iterator[Line]:
    """Attach each comment to the code on its row, or else on the next row that has code."""
    owners = {token.line or 0: k for k, tokens in enumerate(statements) for token in tokens}
    rows = iter(owners)
    row: int | None = 0
    said: dict[int, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for comment in comments:
        while row is not None and row < (comment.line or 0):
            row = next(rows, None)
        if row is not None:
            said[owners[row]][row] += _COMMENT_MARKS.sub("", comment).split()
    for k, (line, tokens) in enumerate(zip(lines, statements, strict=True)):
        first_row = tokens[0].line or 0
        last_row = tokens[-1].line
        terms = _terms_by_row(line.body) if said[k] and first_row != last_row else {}
        words = []
        commented = {}
        for row, remark in said[k].items():
            if row != first_row and len(terms.get(row, ())) == 1:
                commented[terms[row][0]] = with_comment(terms[row][0], " ".join(remark))
            else:
                words += remark
        yield rewrite((line._replace(comment=" ".join(words)),), commented)[0] if said[k] else line


def _terms_by_row(body: Expr) -> dict[int, list[Expr]]:
    """Return the terms that start on each row of the text, but for those inside another of them."""
    found: dict[int, list[Expr]] = defaultdict(list)
    stack = [(body, 0)]
    while stack:
        expr, taken = stack.pop()
        for side, arg in enumerate(expr.args):
            row = arg.place[0] if arg.place else 0
            is_term = expr.op in SUMS and (side == 1 or arg.op not in SUMS)
            if is_term and row != taken:
                found[row].append(arg)
            stack.append((arg, row if is_term else taken))
    return found
