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
_LONGEST_PROPOSAL = 40
_CAPITALS = re.compile(r"[A-Z][A-Z\d_]")
_GAIN = re.compile(r"[A-Z]{1,2}\d*")  # such as K1 or KP, which no header of the C library defines
_MACRO = re.compile(r"(M_|PRI|SCN)\w+|\w+_(vect|Pin|Port|Pos|Msk|IRQn)")  # with small letters too


def ascii_word(text: str, stand_in: str) -> str:
    """Spell `text` in letters, digits and underscores, after `stand_in` if no letter leads."""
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


def _make_safe(name: str, is_public: bool) -> str:
    """Return a valid identifier, in lower case if it could clash with a macro or a constant.

    A public name is in the header, where it meets the macros of a board, such as A0 and SP.
    """
    word = ascii_word(name, "value")[:_LONGEST]
    if _CAPITALS.match(word):
        is_constant = word.isupper() and (is_public or not _GAIN.fullmatch(word))
        if is_constant or _MACRO.fullmatch(word) or word.lower() in _RESERVED:
            word = word.lower()
    return f"{word}_" if word in _RESERVED else word


class Namer:
    """Hands out identifiers that differ by more than case, since C's constants are upper case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.lower() for name in taken}
        self._counts: dict[str, int] = {}

    def claim(self, name: str, is_public: bool = False) -> str:
        identifier = word = _make_safe(name, is_public)
        while identifier.lower() in self._taken:
            self._counts[word] = self._counts.get(word, 1) + 1
            identifier = f"{word.rstrip('_')}_{self._counts[word]}"
        self._taken.add(identifier.lower())
        return identifier

    def claim_first(self, proposals: Iterable[str]) -> str:
        """Claim the first proposal that is free and short, or else the very first with a number."""
        names = list(proposals)
        free = (name for name in names if _make_safe(name, False).lower() not in self._taken)
        return self.claim(next((name for name in free if len(name) <= _LONGEST_PROPOSAL), names[0]))


def signal_identifiers(
    observations: tuple[str, ...], actions: tuple[str, ...]
) -> tuple[list[str], list[str]]:
    """Return the identifier of each observation and action. A safe name stays as it is."""
    names = observations + actions
    namer = Namer()
    # Of two names that differ only in case, stored equations give the one in capitals a number.
    is_deferred = [_make_safe(name, True) != name or bool(_CAPITALS.match(name)) for name in names]
    order = sorted(range(len(names)), key=is_deferred.__getitem__)
    claimed = {k: namer.claim(names[k], is_public=True) for k in order}
    result = [claimed[k] for k in range(len(names))]
    return result[: len(observations)], result[len(observations) :]
