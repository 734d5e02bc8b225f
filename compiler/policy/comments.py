"""What a person wrote beside their equations, so that it can follow them into the code."""

import re

from gpcompile.compiler.policy.equation_text import COMMENT, DEFINES

_MARKS = re.compile(r"^[ \t]*(#+|//+|%+|/?\*+(?!/))|\*+/$", re.MULTILINE)


def comments_in(text: str) -> dict[str, str]:
    """By the name that each speaks of: that of its own line, or else of the next equation.

    A definition's name is written as in "lean()".
    """
    blank = COMMENT.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text).split("\n")
    said, line, position = dict[int, list[str]](), 0, 0
    for found in COMMENT.finditer(text):
        line, position = line + text.count("\n", position, found.start()), found.start()
        said.setdefault(line, []).extend(_MARKS.sub("", found[0]).split())
    comments, waiting, name = dict[str, list[str]](), list[str](), ""
    for line, code in enumerate(blank):
        waiting += said.get(line, [])
        if DEFINES.search(code) and (left := re.match(r"\s*(\w+)\s*(\(?)", code)):
            name = left[1] + "()" * bool(left[2])
        if code.strip() and name:
            comments.setdefault(name, []).extend(waiting)
            waiting = []
    return {name: " ".join(words) for name, words in comments.items() if words}
