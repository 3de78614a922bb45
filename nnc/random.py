"""Counter-based random numbers: each is a hash of the seed, a purpose and a position.

Nothing here has state, so both engines draw the same numbers in any order and on any thread.
`csrc/random.h` mirrors the shuffle and the dropout masks.
"""

from enum import IntEnum

import numpy as np

from nnc.engine import Array

_GOLDEN = 0x9E3779B97F4A7C15


class Purpose(IntEnum):
    """Keeps the streams of one seed apart."""

    WEIGHTS = 0
    SHUFFLE = 1
    DROPOUT = 2


def draw(key: Array, counter: Array | int) -> Array:
    """Return the SplitMix64 output at `counter` of the stream `key`. It serves as a key too."""
    x = key + (np.array(counter, np.uint64, ndmin=1) + np.uint64(1)) * np.uint64(_GOLDEN)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed: Array = x ^ (x >> np.uint64(31))
    return mixed


def draw32(key: Array, counter: Array) -> Array:
    """Return 32 bits, which fill whole vectors in C, by MurmurHash3's mixing. The top are best."""
    x = key.astype(np.uint32) + counter.astype(np.uint32) * np.uint32(_GOLDEN >> 32)
    x = (x ^ (x >> np.uint32(16))) * np.uint32(0x85EBCA6B)
    mixed: Array = ((x ^ (x >> np.uint32(13))) * np.uint32(0xC2B2AE35)).astype(np.uint64)
    return mixed


def stream(seed: int, purpose: Purpose, step: int) -> Array:
    """Return the key for one purpose at one step."""
    return draw(draw(np.array([seed], np.uint64), purpose), step)


def uniform(key: Array, positions: Array) -> Array:
    """Return a float64 in [0, 1) for each position."""
    values: Array = (draw(key, positions) >> np.uint64(11)) * 2.0**-53
    return values


def shuffled(seed: int, step: int, count: int, positions: Array) -> Array:
    """Return the rows at `positions` of the epoch of `count` rows that began at `step`.

    A position is two digits, and each is shifted in turn by a hash of the other (a Feistel
    network). That permutes slightly more than `count` values, and needs no memory. A value past
    the end goes through again until it is in range.
    """
    bits = np.uint64(count.bit_length() // 2)
    low_mask = (np.uint64(1) << bits) - np.uint64(1)
    high_count = (np.uint64(count) + low_mask) >> bits
    keys = draw(stream(seed, Purpose.SHUFFLE, step), np.arange(4))
    rows = positions.astype(np.uint64)
    pending = np.ones(len(rows), bool)
    while pending.any():
        high, low = rows[pending] >> bits, rows[pending] & low_mask
        for turn in (0, 2):
            shift = draw32(keys[turn], low) * high_count >> np.uint64(32)
            high = (high + shift) % high_count
            low ^= draw32(keys[turn + 1], high) >> (np.uint64(32) - bits)
        rows[pending] = high << bits | low
        pending = rows >= count
    return rows.astype(np.int64)


def kept(seed: int, step: int, layer: int, positions: Array, units: int, dropout: float) -> Array:
    """Return which units of `layer` survive dropout, for the rows at `positions` of the batch."""
    row_keys = draw(draw(stream(seed, Purpose.DROPOUT, step), layer), positions)
    survivors: Array = draw32(row_keys[:, None], np.arange(units)) >= int(dropout * 2**32)
    return survivors
