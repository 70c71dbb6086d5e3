"""Random numbers as a pure function of seed, source and count.

An episode therefore meets the same noise in any lane, on any thread and under any controller, and a new
source of noise leaves the others as they were.
"""

import hashlib
from typing import Any

import numpy as np

from fuzzyctl.compiler import Value, cos_of_half_turns, log_of_normal, reinterpret, shift_right_unsigned
from fuzzyctl.errors import FuzzyctlError

MAX_EPISODES = 10_000_000
_STREAM_BITS = 40
# Seeds travel through the loop as doubles, which hold 53 bits.
SEEDS = 2**52
# Odd, so that the seeds of one run never repeat; 2⁴⁰ over the golden ratio, so that nearby seeds share none.
_STRIDE = 679_535_556_991

# SplitMix64's constants, as the signed integers that have their bits.
_GOLDEN, _FIRST, _SECOND = (bits - 2**64 for bits in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))
_TWO_52 = 2.0**52


def episode_seeds(episodes: int, seed: int = 0, stream: int = 0) -> np.ndarray:
    """A seed for each episode. In stream 0 the first is `seed` itself, so that any episode replays alone.

    Streams share no episode. `simulate` and `compare` use stream 0; tuners and learners must use others.

    Args:
        episodes: How many seeds to give.
        seed: The seed of the run.
        stream: The number of the stream.
    """
    if not isinstance(episodes, int | np.integer) or not 1 <= episodes <= MAX_EPISODES:
        raise FuzzyctlError(f"episodes is {episodes!r}", f"Give a whole number from 1 to {MAX_EPISODES:,}.")
    if not isinstance(seed, int | np.integer) or not 0 <= seed < SEEDS:
        raise FuzzyctlError(f"the seed is {seed!r}", "Give a whole number from 0 to 2⁵² − 1.")
    first = (int(seed) + (stream << _STREAM_BITS)) % SEEDS
    return np.asarray(later_seed(first, np.arange(episodes, dtype=np.int64)))


def later_seed(seed: Any, episodes: Any) -> Any:
    """The seed that comes this many `episodes` after `seed` in its stream. Only the product's low bits count."""
    within = (1 << _STREAM_BITS) - 1
    return (seed & ~within) | ((seed + episodes * _STRIDE) & within)


def source_key(name: str) -> int:
    """The number that stands for the source of randomness with this `name`. It fits a double."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6], "little")


def _mix(bits: Value) -> Value:
    """The finaliser of SplitMix64."""
    bits = np.multiply(bits ^ shift_right_unsigned(bits, 30), _FIRST)
    bits = np.multiply(bits ^ shift_right_unsigned(bits, 27), _SECOND)
    return bits ^ shift_right_unsigned(bits, 31)


def _whole(number: Value) -> Value:
    """A whole number below 2⁵² as an integer. Not every processor can convert a vector, but each can do this."""
    return reinterpret(number + _TWO_52, int) - reinterpret(_TWO_52, int)


def _fraction(bits: Value) -> Value:
    """The float 1.f, whose fraction f has these 52 bits."""
    return reinterpret(bits | reinterpret(1.0, int), float)


def random_bits(seed: Value, source: Value, count: Value) -> Value:
    """In a kernel: 64 random bits for an episode's `seed`, a `source` of randomness, and a `count` of its uses."""
    episode = _mix(np.add(_whole(seed), _mix(_whole(source))))
    return _mix(np.add(episode, np.multiply(_whole(count), _GOLDEN)))


def uniform(bits: Value) -> Value:
    """A number in (0, 1) from random `bits`."""
    return _fraction(shift_right_unsigned(bits, 12)) - (1.0 - 2.0**-53)


def normal(bits: Value) -> Value:
    """A standard normal number: Box and Muller's transform of the upper and the lower half of random `bits`."""
    radius = _fraction(shift_right_unsigned(bits, 32) << 20) - (1.0 - 2.0**-33)
    turn = _fraction((bits & 0xFFFFFFFF) << 20)
    return np.sqrt(-2.0 * log_of_normal(radius)) * cos_of_half_turns(turn + turn)
