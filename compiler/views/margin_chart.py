"""Margins as an SVG: for each condition, a bar for what held and a bracket for what was trained."""

import math
from collections.abc import Sequence
from typing import Any

from gpcompile.compiler.codegen.evidence_text import end_texts
from gpcompile.compiler.policy.conditions import FACTORS
from gpcompile.compiler.policy.policy import Margin
from gpcompile.compiler.templating import fill
from gpcompile.compiler.text import printable

# In pixels.
_CHARACTER = 7.3
_TRACK = 380
_LABEL = 110


def margin_chart(title: str, margins: Sequence[Margin]) -> str:
    longest_name = max(len(printable(margin.condition)) for margin in margins)
    left = round(longest_name * _CHARACTER) + 30 + _LABEL
    notes = max(len(margin.note) * _CHARACTER - _LABEL for margin in margins)
    return fill(
        "figures/margins.svg.jinja",
        title=title,
        rows=[_row(margin, left) for margin in margins],
        left=left,
        track=_TRACK,
        width=left + round(max(_TRACK + _LABEL, notes)) + 20,
    )


def _row(margin: Margin, left: int) -> dict[str, Any]:
    row = {"name": printable(margin.condition), "note": margin.note}
    if margin.tried is None:
        return row
    held = [
        tried if end is None else end
        for end, tried in zip((margin.low, margin.high), margin.tried, strict=True)
    ]
    is_factor = margin.condition.rpartition(".")[2] in FACTORS
    shown = [*held, *(margin.trained or ())]
    # Factors have a logarithmic axis over all that was tried, and the rest one that fits.
    least, most = margin.tried if is_factor else (1.2 * min(shown), 1.2 * max(shown) or 1)

    def place(value: float) -> int:
        value = min(max(value, least), most)
        share = (
            math.log(value / least, most / least)
            if is_factor
            else (value - least) / (most - least or 1)
        )
        return left + round(_TRACK * share)

    return row | {
        "held": list(map(place, held)),
        "trained": list(map(place, margin.trained or ())),
        "texts": end_texts(margin),
    }
