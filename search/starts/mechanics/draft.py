"""A law under construction, on top of a linear design's lines."""

from gpcompile.compiler.ir.identifiers import Namer
from gpcompile.compiler.law.tree import Expr, Line, name
from gpcompile.compiler.policy.laws import without_unread
from gpcompile.search.starts.design import Design
from gpcompile.search.starts.mechanics.coordinates import Coordinates
from gpcompile.search.starts.start import Start


class Draft:
    def __init__(self, coordinates: Coordinates, design: Design) -> None:
        self.interface = design.interface
        self.lines = [*design.lines, *coordinates.lines]
        self._namer = Namer([*coordinates.taken, *(line.name for line in self.lines)])
        self._modes: list[str] = []

    def add(self, word: str, body: Expr, comment: str, is_open: bool = False) -> Expr:
        """Add a line under a free name, and return that name. Search may grow an open line."""
        word = self._namer.claim(word)
        self.lines.append(Line(word, body, comment=comment))
        self._modes += [word] * is_open
        return name(word)

    def finish(self, title: str, actions: list[Line], modes: tuple[str, ...] = ()) -> Start:
        law = without_unread((*self.lines, *actions), self.interface)
        return Start(title, law, (*self._modes, *modes))
