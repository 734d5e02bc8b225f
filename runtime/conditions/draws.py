"""Random numbers as a pure function of an episode's key, so that every engine draws the same.

`xp` is the array module. A key is two uint32, and may have further axes in front. Each result has
one more axis, for its `streams`. A `turn` tells the draws of one stream apart, as by the step.
"""

from typing import Any

import numpy as np


def uniform(xp: Any, key: Any, streams: Any, turn: Any = 0) -> Any:
    """Draw numbers from 0 to just under 1."""
    return _floats(xp, _bits(xp, key, streams, turn) >> 8) * 2.0**-24


def normal(xp: Any, key: Any, streams: Any, turn: Any) -> Any:
    """Draw two numbers for each stream, by Box and Muller's method.

    Each comes from 16 bits, which reaches 4.8 standard deviations.
    """
    bits = _bits(xp, key, streams, turn)
    radius = xp.sqrt(-2 * xp.log((_floats(xp, bits >> 16) + 0.5) * 2.0**-16))
    angle = (_floats(xp, bits & np.uint32(0xFFFF)) - 32767.5) * (2 * np.pi / 2**16)
    pairs = xp.stack([radius * xp.cos(angle), radius * xp.sin(angle)], axis=-1)
    return pairs.reshape(*bits.shape[:-1], -1)


def whole_part(xp: Any, count: Any, divisor: int) -> Any:
    """Return count

    divisor, in floats, since vector lanes cannot divide whole numbers.
    """
    return xp.floor((_floats(xp, count) + 0.5) * (1 / divisor))


def _floats(xp: Any, whole: Any) -> Any:
    return xp.asarray(whole).astype(xp.int32).astype(xp.float32)


def _bits(xp: Any, key: Any, streams: Any, turn: Any) -> Any:
    seed = _mix(_mix(key[..., :1] + np.asarray(streams, np.uint32)) ^ key[..., 1:])
    return _mix(seed + xp.asarray(turn).astype(xp.int32).astype(xp.uint32))


def _mix(word: Any) -> Any:
    """Apply MurmurHash3's finaliser, after which each bit depends on the whole word."""
    word = (word ^ (word >> 16)) * np.uint32(0x85EBCA6B)
    word = (word ^ (word >> 13)) * np.uint32(0xC2B2AE35)
    return word ^ (word >> 16)
