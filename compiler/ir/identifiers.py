"""Identifiers that are valid and distinct in Python, C, C++ and the equations, all at once."""

import keyword
import re
import unicodedata
from collections.abc import Iterable

from gpcompile.compiler.ir.operators import OPERATORS

_C_WORDS = """
    alignas alignof and_eq asm auto bitand bitor bool case catch char compl concept const consteval
    constexpr constinit const_cast decltype default delete do double dynamic_cast enum explicit
    export extern false float friend goto inline int long mutable namespace new noexcept not_eq
    nullptr operator or_eq private protected public register reinterpret_cast requires restrict
    short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true typedef typeid typename typeof typeof_unqual union unsigned using virtual void
    volatile wchar_t xor xor_eq co_await co_return co_yield char8_t char16_t char32_t
    double_t float_t errno i386 linux unix math_errhandling signgam
    isfinite isnan
"""
_TEMPLATE_WORDS = """
    act act_checked action batch clip failed jnp len np
    observation ok rest_if_nan self_test zero_if_nan ValueError
"""
_EQUATION_WORDS = "inf nan pi"
_RESERVED = frozenset([*keyword.kwlist, *f"{_C_WORDS}{_TEMPLATE_WORDS}{_EQUATION_WORDS}".split()])
_RESERVED |= {name for operator in OPERATORS.values() for name in operator.function_names()}
_LONGEST = 48


def ascii_word(text: str, stand_in: str) -> str:
    """`text` in letters, digits and underscores. `stand_in` goes first if no letter does."""
    spelt = "".join(map(_spell, unicodedata.normalize("NFKD", text)))
    word = re.sub(r"[\W_]+", "_", spelt).strip("_")
    return word if word[:1].isalpha() else f"{stand_in}_{word}".rstrip("_")


def _spell(character: str) -> str:
    if character.isascii():
        return character
    if unicodedata.combining(character):
        return ""
    name = unicodedata.name(character, "").lower()
    if name.startswith("greek") and "letter" in name:
        return f"_{name.split()[-1].replace('lamda', 'lambda')}_"
    return f"_u{ord(character):04x}_" if character.isalnum() else "_"


def _safe(name: str) -> str:
    word = ascii_word(name, "value")[:_LONGEST]
    if re.match(r"[A-Z][A-Z\d_]", word):
        word = word.lower()  # such names belong to C's macros and the controller's constants
    return f"{word}_" if word in _RESERVED else word


class Namer:
    """Hands out identifiers that differ by more than case, since C's constants are upper case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}
        self._counts: dict[str, int] = {}

    def claim(self, name: str) -> str:
        identifier = word = _safe(name)
        while identifier.lower() in self._taken:
            self._counts[word] = self._counts.get(word, 1) + 1
            identifier = f"{word.rstrip('_')}_{self._counts[word]}"
        self._taken.add(identifier.lower())
        return identifier


def identifiers(
    observations: tuple[str, ...], actions: tuple[str, ...]
) -> tuple[list[str], list[str]]:
    """What code calls each observation and action. A name that is already safe stays itself."""
    names, namer = observations + actions, Namer()
    safe_first = sorted(range(len(names)), key=lambda k: _safe(names[k]) != names[k])
    claimed = {k: namer.claim(names[k]) for k in safe_first}
    result = [claimed[k] for k in range(len(names))]
    return result[: len(observations)], result[len(observations) :]
