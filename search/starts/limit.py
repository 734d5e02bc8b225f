"""The definition with which first laws clip a signal."""

from gpcompile.compiler.law.tree import Line, call, name

LIMIT = Line(
    "limit",
    call("clip", name("value"), -name("band"), name("band")),
    ("value", "band"),
    "keeps a value between -band and band",
)
