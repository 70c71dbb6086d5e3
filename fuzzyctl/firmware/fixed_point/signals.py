"""Signals as integers with a scale, and a bound on how far each is from the floating-point controller's.

A signal keeps its natural codes for as long as they are exact, and otherwise takes about 28 bits.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from fuzzyctl.firmware.codes import Coding
from fuzzyctl.firmware.fixed_point.program import Body
from fuzzyctl.firmware.fixed_point.routines import multiply_by_constant, rounded_shift
from fuzzyctl.firmware.fixed_point.values import Constant, Read, Slot, Value, any_of, clamp, total
from fuzzyctl.model import Range

WIDE_BITS = 28
"""Leaves room in 32 bits to add a few such signals."""

SNAP = 1e-6
"""Codes by which a number may miss a whole code through rounding alone."""


@dataclass(frozen=True, eq=False)
class FixedSignal:
    """value = offset + scale × code, to within `error`, one step from the same state."""

    code: Value
    scale: float
    offset: float = 0.0
    error: float = 0.0
    #: The signals whose errors, which are part of that bound, were measured or estimated.
    sources: frozenset[str] = frozenset()
    name: str = ""

    @property
    def range(self) -> Range:
        return self.offset + self.scale * self.code.low, self.offset + self.scale * self.code.high

    @property
    def size(self) -> float:
        return max(map(abs, self.range))

    @property
    def coding(self) -> Coding:
        return Coding(self.scale, self.offset, self.code.low, self.code.high)

    def position(self, value: float) -> float:
        """Where a value lies among the codes; a whole number if it is one but for rounding."""
        exact = (value - self.offset) / self.scale
        return round(exact) if abs(exact - round(exact)) < SNAP else exact

    def positions(self, limits: Range) -> Range:
        """As `place`, but no farther out than 32 bits reach."""
        low, high = (min(max(self.position(limit), -(2**31)), 2**31) for limit in limits)
        return low, high

    def constant(self, value: float) -> "FixedSignal":
        """The nearest code to a value."""
        position = self.position(value)
        return FixedSignal(
            Constant(round(position)), self.scale, self.offset, abs(position - round(position)) * self.scale
        )

    def centred(self) -> "FixedSignal":
        """Without an offset, if 0 has a code."""
        zero = self.position(0.0)
        if zero != round(zero) or abs(zero) >= 2**WIDE_BITS:
            return self
        return replace(self, code=self.code - round(zero), offset=0.0)

    def shifted(self, bits: int) -> "FixedSignal":
        """With this many bits more, or fewer if negative."""
        scale = self.scale / 2.0**bits
        return replace(
            self, code=rounded_shift(self.code, -bits), scale=scale, error=self.error + (bits < 0) * scale / 2
        )

    def widened(self, size: float = 0.0) -> "FixedSignal":
        """With as many bits as leave room for its own codes, and for values up to `size`."""
        bits = WIDE_BITS - max(self.code.magnitude, math.ceil(size / self.scale)).bit_length()
        return self.shifted(_cheap_shift(bits))


def _cheap_shift(most: int) -> int:
    """Whole bytes, if that loses few bits: an 8-bit core shifts by anything else one bit at a time."""
    return most - most % 8 if most > 0 and most % 8 <= 4 else most


def _common_divisor(steps: Sequence[float]) -> float | None:
    """The largest scale of which every step is a whole multiple, if that is not much finer than the finest step.

    A sum is exact in such codes, as the difference of two sensors with the ranges 800 and 1000 is in fifths.
    """
    for parts in range(1, 17):
        scale = min(steps) / parts
        if all(abs(step / scale - round(step / scale)) <= 1e-10 for step in steps):
            return scale
    return None


def fixed_type(coding: Coding) -> FixedSignal:
    """The likeness of a signal that may take any of these codes."""
    return FixedSignal(Slot("", coding.min_code, coding.max_code).value, coding.scale, coding.offset)


def sources_of(signals: Sequence[FixedSignal]) -> frozenset[str]:
    return frozenset().union(*(signal.sources for signal in signals))


@dataclass(frozen=True)
class WordSizes:
    #: Bits of a constant factor.
    factor_bits: int
    #: Bits of a fuzzy system's input, if its natural codes would need more than one bit more.
    fuzzy_input_bits: int
    #: The error at the edge of a band, as a share of the result's range, where a slope grows without limit:
    #: that of an angle towards the origin, and that of a surface towards a hole.
    band_error: float


STANDARD_WORDS = WordSizes(16, 15, 1.25e-3)
"""Needs no more than 16 × 16 products."""
LONG_WORDS = WordSizes(26, 21, 2.5e-4)
"""For chains of blocks that magnify each other's errors, at the price of 64-bit products."""


class SignalArithmetic:
    """Operations on signals, written into a function."""

    def __init__(self, body: Body, word_sizes: WordSizes) -> None:
        self.body, self.word_sizes = body, word_sizes
        self.status = body.variable("status", 0, (0, 255))

    def named(self, name: str, signal: FixedSignal) -> FixedSignal:
        return replace(signal, code=self.body.let(name, signal.code), name=name)

    def rescaled(self, signal: FixedSignal, scale: float, offset: float = 0.0, gain: float = 1.0) -> FixedSignal:
        """gain × signal, in other codes."""
        signal = signal.centred()
        product, miss = multiply_by_constant(signal.code, gain * signal.scale / scale, self.word_sizes.factor_bits)
        shift = FixedSignal(product, scale, offset).constant(gain * signal.offset)
        error = abs(gain) * signal.error + miss * scale + shift.error
        return FixedSignal(product + shift.code.low, scale, offset, error, signal.sources)

    def sum(self, terms: Sequence[tuple[float, FixedSignal]], bias: float = 0.0) -> FixedSignal:
        """Σ gain × signal + bias. Offsets and the bias cost nothing: they become the result's offset."""
        terms = [(gain, signal.centred()) for gain, signal in terms if gain]
        offset = bias + sum(gain * signal.offset for gain, signal in terms)
        if not terms:
            return FixedSignal(Constant(0), abs(bias) or 1.0, bias)
        steps = [abs(gain) * signal.scale for gain, signal in terms]
        sizes = [step * max(signal.code.magnitude, 1) for step, (_, signal) in zip(steps, terms, strict=True)]
        scale = _common_divisor(steps)
        if scale is None or sum(sizes) / scale >= 2**WIDE_BITS:
            # The largest term stays exact.
            scale = steps[sizes.index(max(sizes))]
            scale /= 2.0 ** _cheap_shift(math.floor(WIDE_BITS - math.log2(sum(sizes) / scale)))
        parts = [self.rescaled(replace(signal, offset=0.0), scale, gain=abs(gain)) for gain, signal in terms]
        codes = [
            self.body.let(f"{signal.name} term", part.code) if part.code.operands and len(parts) > 1 else part.code
            for part, (_, signal) in zip(parts, terms, strict=True)
        ]
        result = total([code for code, (gain, _) in zip(codes, terms, strict=True) if gain > 0])
        for code, (gain, _) in zip(codes, terms, strict=True):
            result = result - code if gain < 0 else result
        return FixedSignal(result, scale, offset, sum(part.error for part in parts), sources_of(parts))

    def without_offset(self, signal: FixedSignal) -> FixedSignal:
        """Without an offset."""
        signal = signal.centred()
        if not signal.offset:
            return self.named("centred", signal)
        wide = signal.widened(signal.size)
        return self.named("centred", self.rescaled(wide, wide.scale))

    def product(self, first: FixedSignal, second: FixedSignal) -> FixedSignal:
        a, b = self.without_offset(first), self.without_offset(second)
        error = a.size * b.error + b.size * a.error + a.error * b.error
        exact = FixedSignal(a.code * b.code, a.scale * b.scale, 0.0, error, sources_of([a, b]))
        return exact.shifted(min(WIDE_BITS - exact.code.magnitude.bit_length(), 0))

    def clamped_code(self, name: str, value: Value, low: Value, high: Value, flag: Value) -> Value:
        """The value clamped to limits that are in order, with a flag if that changed it."""
        if clamp(value, low, high) is value or not flag.high:
            return self.body.let(name, clamp(value, low, high))
        given = value if isinstance(value, Read) else self.body.let(f"{name}_given", value)
        inside = self.body.let(name, clamp(given, low, high))
        with self.body.when(inside.differs(given)):
            self.body.set_bits(self.status, flag)
        return inside

    def flag_beyond(self, signal: FixedSignal, limits: Range, flag: Value) -> None:
        low, high = signal.positions(limits)
        with self.body.when(any_of([signal.code < math.ceil(low), signal.code > math.floor(high)])):
            self.body.set_bits(self.status, flag)

    def clamped_outwards(self, name: str, signal: FixedSignal, limits: Range, flag: Value) -> FixedSignal:
        """Clamped to the nearest codes at or beyond the limits, with a flag if it lies beyond the limits."""
        low, high = signal.positions(limits)
        if low == round(low) and high == round(high):
            return replace(
                signal, code=self.clamped_code(name, signal.code, Constant(round(low)), Constant(round(high)), flag)
            )
        given = self.named(f"{name}_given", signal)
        self.flag_beyond(given, limits, flag)
        return replace(signal, code=self.body.let(name, clamp(given.code, math.floor(low), math.ceil(high))))

    def clamped(self, name: str, signal: FixedSignal, limits: Range, flag: Value) -> FixedSignal:
        """Limits that fall between two codes call for finer codes."""
        if signal.range[1] <= limits[0] or signal.range[0] >= limits[1]:
            self.flag_beyond(signal, limits, flag)
            limit = limits[0] if signal.range[1] <= limits[0] else limits[1]
            return replace(signal, code=Constant(0), offset=limit)
        cuts = [limit for limit in limits if signal.code.low < signal.position(limit) < signal.code.high]
        if (limits[1] - limits[0]) / signal.scale < 2**18 and any(signal.constant(limit).error for limit in cuts):
            signal = self.clamped_outwards(f"{name}_near", signal, limits, flag).widened()
            flag = Constant(0)
        low, high = (signal.constant(min(max(limit, signal.range[0]), signal.range[1])) for limit in limits)
        code = self.clamped_code(name, signal.code, low.code, high.code, flag)
        return replace(signal, code=code, error=signal.error + max(low.error, high.error))
