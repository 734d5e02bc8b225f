"""Random numbers as a pure function of an episode's key, so that every engine draws the same.

`xp` is the array module. A key is two uint32, and may have further axes in front. Each result has
one more axis, for its `streams`. A `turn` tells the draws of one stream apart, as by the step.
"""

from typing import Any

import numpy as np


def uniform(xp: Any, key: Any, streams: Any, turn: Any = 0) -> Any:
    """From 0 to just under 1."""
    return _floats(xp, _bits(xp, key, streams, turn) >> 8) * 2.0**-24


def normal(xp: Any, key: Any, streams: Any, turn: Any) -> Any:
    """Two for each stream, by Box and Muller, each from 16 bits. That reaches 4.8 deviations."""
    bits = _bits(xp, key, streams, turn)
    radius = xp.sqrt(-2 * xp.log((_floats(xp, bits >> 16) + 0.5) * 2.0**-16))
    angle = (_floats(xp, bits & np.uint32(0xFFFF)) - 32767.5) * (2 * np.pi / 2**16)
    pairs = xp.stack([radius * xp.cos(angle), radius * xp.sin(angle)], axis=-1)
    return pairs.reshape(*bits.shape[:-1], -1)


def whole_part(xp: Any, count: Any, divisor: int) -> Any:
    """count // divisor, in floats, since vector lanes cannot divide whole numbers."""
    return xp.floor((_floats(xp, count) + 0.5) * (1 / divisor))


def _floats(xp: Any, whole: Any) -> Any:
    return xp.asarray(whole).astype(xp.int32).astype(xp.float32)


def _bits(xp: Any, key: Any, streams: Any, turn: Any) -> Any:
    own = _mixed(_mixed(key[..., :1] + np.asarray(streams, np.uint32)) ^ key[..., 1:])
    return _mixed(own + xp.asarray(turn).astype(xp.int32).astype(xp.uint32))


def _mixed(x: Any) -> Any:
    """MurmurHash3's finaliser: each bit of the result depends on all of x."""
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)
