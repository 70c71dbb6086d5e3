"""The values that a block's signals can take, by interval arithmetic on its step."""

import math
from collections.abc import Mapping

import numpy as np

from fuzzyctl.compiler import Function, Value, intervals, placeholder
from fuzzyctl.model import Operation, Range

ANY_VALUE = (-math.inf, math.inf)


def written_ranges(block: Operation, known: Mapping[str, Range], sample_time: float | None) -> dict[str, Range]:
    """A range that holds each signal that a `block` writes, given the `known` ranges and the `sample_time`."""
    inputs = {name: known.get(name, ANY_VALUE) for name in block.reads}
    stated = {name: span for name in block.writes if (span := block.bounds(name, inputs))}
    if len(stated) == len(block.writes):
        return stated
    sample = _AnyMemory(block.reads, sample_time)
    with np.errstate(all="ignore"):
        sample.signals[block.name] = block.step(sample)
    function = Function.of([sample.signals[name] for name in block.writes], sample.count)
    found = intervals(function, [*inputs.values(), *[ANY_VALUE] * (sample.count - len(inputs))])
    return {name: (float(low), float(high)) for name, (low, high, _) in zip(block.writes, found, strict=True)} | stated


class _AnyMemory:
    """A `Sample` whose memory may hold anything."""

    by_hand = stale = False

    def __init__(self, reads: tuple[str, ...], dt: float | None) -> None:
        self.dt, self.signals = dt, {name: placeholder(k) for k, name in enumerate(dict.fromkeys(reads))}
        self.count = len(self.signals)

    def stored(self, owner: str, role: str) -> Value:
        self.count += 1
        return placeholder(self.count - 1)

    def recall(self, owner: str, role: str, at_first: Value) -> Value:
        return self.stored(owner, role)

    def remember(self, owner: str, role: str, value: Value) -> Value:
        return value

    def saturated(self, value: Value, low: Value, high: Value) -> Value:
        return np.clip(value, low, high)
