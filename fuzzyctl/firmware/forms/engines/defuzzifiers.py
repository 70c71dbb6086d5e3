"""Aggregation and defuzzification in integers: what all defuzzifiers share, and those whose conclusions are points."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.firmware.codes import Coding
from fuzzyctl.firmware.fixed_point import (
    Body,
    Constant,
    CTable,
    CValue,
    Slot,
    clamp,
    divide_signed,
    maximum,
    rounded_shift,
    total,
)
from fuzzyctl.firmware.forms.engines.norms import Precision
from fuzzyctl.firmware.forms.engines.rules import FireRule
from fuzzyctl.firmware.forms.surface import CodedSurface
from fuzzyctl.model import Operator


@dataclass(frozen=True)
class DefuzzifierSetup:
    """What every defuzzifier is built from."""

    body: Body
    surface: CodedSurface
    precision: Precision
    #: The number of conclusions.
    count: int
    #: The norm for rules with the same conclusion. It is None if each rule counts separately.
    merge: Operator | None


class IntegerDefuzzifier(ABC):
    """Writes the aggregation and the defuzzification of one output.

    The engine calls `start`, writes its rules, and then calls `accumulate` and `finish`. The result's code stands for
    the position `centre` + `unit` × code on the output's universe.
    """

    description: str
    centre: float
    unit: float
    #: Whether scaling every strength alike leaves the result alone.
    relative = False
    #: Whether the rules are a full grid on partitions, so that the strongest is never weak.
    on_partitions = False

    def __init__(self, setup: DefuzzifierSetup) -> None:
        self.body, self.surface, self.precision = setup.body, setup.surface, setup.precision
        self.count, self.merge, self.name = setup.count, setup.merge, setup.surface.output.name

    def start(self) -> FireRule:
        """Declare the variables, and give the function that each rule calls with its strength and its conclusion."""
        body, one = self.body, self.precision.one
        levels = self.levels = body.variable("levels", 0, (0, one), self.count)

        def fire(strength: CValue, conclusion: CValue) -> None:
            which = body.let("conclusion", conclusion)
            if self.merge == Operator("max"):
                with body.when(strength > levels[which]):
                    body.assign(levels, strength, which)
            else:
                merged = self.precision.combine(body, self.merge, [levels[which], strength]) if self.merge else strength
                body.assign(levels, merged, which)

        return fire

    @abstractmethod
    def accumulate(self) -> CValue:
        """Write the aggregation, after the rules. Gives the condition that some rule has fired."""

    @abstractmethod
    def finish(self) -> CValue: ...

    def quotient(self, moment: CValue, weight: CValue) -> CValue:
        """`moment` / `weight`, which lies between −1 and 1, with `quotient_bits` fraction bits."""
        self.body.comment("Defuzzify.")
        return divide_signed(self.body, moment, self.body.let("whole", maximum(weight, 0)), self.quotient_bits)

    @property
    def quotient_bits(self) -> int:
        return 15 if self.precision.bits == 16 else 24

    def spare_bits(self, term: CValue, count: int) -> int:
        """The bits to drop from a `term` so that `count` of them add up in 32 bits (64 at the higher precision)."""
        excess = (term.magnitude * count).bit_length() - (30 if self.precision.bits == 16 else 61)
        return 8 if 2 < excess < 8 else max(excess, 0)


def centred(low: float, high: float) -> tuple[float, float]:
    """A centre for the range from `low` to `high`, and the greatest distance from it.

    It is 0 if possible, so 0 stays exact.
    """
    centre = 0.0 if low <= 0 <= high else (low + high) / 2
    return centre, max(high - centre, centre - low) or 1.0


class WeightedPositions(IntegerDefuzzifier):
    """The weighted average or sum of positions, each of which is linear in the inputs and in its rule's strength."""

    def __init__(
        self, setup: DefuzzifierSetup, inputs: Sequence[Slot], positions: Floats, weights: Floats, rules: int
    ) -> None:
        """Each row of `positions` has a gain for each input's code, one for the strength, and a constant."""
        super().__init__(setup)
        self.rules, self.average = rules, not self.surface.output.defuzzifier.name.endswith("-sum")
        self.relative = self.average and not positions[:, -2].any() and self.merge in (None, Operator("max"))
        kind = "linear consequents" if positions[:, :-2].any() else "positions"
        self.description = f"weighted {'average' if self.average else 'sum'} of {kind}"
        held = [self._within_range(axis, slot) for axis, slot in enumerate(inputs)]
        self.inputs = {slot.name: value for slot, (value, _) in zip(inputs, held, strict=True)}
        positions = positions / np.array([*(2.0**lift for _, lift in held), 1, 1])
        ends = np.array([*((value.low, value.high) for value, _ in held), (0, 1), (1, 1)], dtype=float)
        products = positions[:, :, None] * ends
        low, high = products.min(axis=2).sum(axis=1).min(), products.max(axis=2).sum(axis=1).max()
        self.centre, self.radius = centred(low, high) if self.average else (0.0, max(-low, high) or 1.0)
        self.positions = np.column_stack([positions[:, :-1], positions[:, -1] - self.centre])
        self.sizes = np.abs(ends).max(axis=1)
        self.weights = CTable(
            f"{self.name}_areas", [self.precision.degree(w) for w in weights / weights.max()], "The area of each set."
        )
        self.columns, self.position_shift = self._columns()

    def _within_range(self, axis: int, slot: Slot) -> tuple[CValue, int]:
        """An input clamped to its range, and the fraction bits that it gains if that range ends between two codes."""
        low, high = self.surface.corners[axis][[0, -1]]
        if low - slot.low < 1e-6 and slot.high - high < 1e-6:
            return slot.value, 0
        lift = max(15 - slot.value.magnitude.bit_length(), 0)
        held = clamp(slot.value << lift, round(low * 2**lift), round(high * 2**lift))
        return self.body.let(f"{slot.name}_held", held), lift

    def _columns(self) -> tuple[list[CTable], int]:
        """A table for each column of `positions`, and the shift that brings their sum to `quotient_bits`."""
        per_unit = (2**self.quotient_bits - 2) / self.radius
        self.unit = 1 / per_unit
        shift = 0
        if self.positions[:, :-2].any():
            largest = np.abs(self.positions).max(axis=0) * per_unit
            room = largest @ self.sizes if self.precision.bits == 16 else largest.max()
            shift = max(math.floor(math.log2(2**30 / room)), 0)
        labels = [f"gain on the code of {name}" for name in self.inputs] + ["gain on its strength", "constant"]
        names = [f"per_{name}" for name in self.inputs] + ["per_strength", "positions"]
        scales = [2**shift] * len(self.inputs) + [1, 2**shift]
        return [
            CTable(f"{self.name}_{name}", np.rint(column * per_unit * scale), f"Each conclusion's {label}.")
            for name, label, column, scale in zip(names, labels, self.positions.T, scales, strict=True)
        ], shift

    def start(self) -> FireRule:
        self.weight, self.moment = self.body.variable("weight", 0), self.body.variable("moment", 0)
        return super().start() if self.merge else self._weigh

    def _weigh(self, strength: CValue, conclusion: CValue) -> None:
        body, (*gains, per_strength, constants) = self.body, self.columns
        with body.when(strength > 0):
            which = body.let("conclusion", conclusion)
            terms = [gain[which] * x for gain, x in zip(gains, self.inputs.values(), strict=True)]
            position = rounded_shift(total([constants[which], *terms]), self.position_shift)
            position = body.let("position", position + ((strength * per_strength[which]) >> self.precision.bits))
            # Each position lies within the radius, but for the rounding of its gains.
            position = body.let("bounded", clamp(position, -(2**self.quotient_bits) + 1, 2**self.quotient_bits - 1))
            area = self.weights[which]
            share = body.let(
                "share", strength if area.low == self.precision.one else self.precision.product(strength, area)
            )
            body.add(self.weight, share)
            body.add(self.moment, (share * position) >> self._moment_shift)

    @property
    def _moment_shift(self) -> int:
        return self.spare_bits(
            Constant(self.precision.one << self.quotient_bits), self.count if self.merge else self.rules
        )

    def accumulate(self) -> CValue:
        if self.merge:
            with self.body.repeat("set", self.count) as which:
                self._weigh(self.body.let("level", self.levels[which]), which)
        return self.weight.value > 0

    def finish(self) -> CValue:
        if self.average:
            return self.quotient(self.moment.value, self.weight.value << self.quotient_bits - self._moment_shift)
        shift = max(self.moment.value.magnitude.bit_length() - 27, 0)
        self.unit *= 2 ** (shift + self._moment_shift) / self.precision.one
        return rounded_shift(self.moment.value, shift)


class WinnerTakesAll(IntegerDefuzzifier):
    """The position of the strongest conclusion, as in a classifier. Of equally strong ones, the first wins."""

    description = "winner takes all"
    relative = True

    def __init__(self, setup: DefuzzifierSetup, positions: Floats) -> None:
        super().__init__(setup)
        coding = Coding.of_values(positions.tolist())
        self.centre, self.unit = coding.offset, coding.scale
        self.positions = CTable(
            f"{self.name}_positions", np.rint(coding.code(positions)), "What each conclusion stands for."
        )

    def accumulate(self) -> CValue:
        body = self.body
        body.comment("Defuzzify: the first of the strongest conclusions wins.")
        self.winner = body.variable("winner", 0, (0, self.count - 1))
        with body.repeat("set", self.count) as which, body.when(self.levels[which] > self.levels[self.winner.value]):
            body.assign(self.winner, which)
        return self.levels[self.winner.value] > 0

    def finish(self) -> CValue:
        return self.positions[self.winner.value]
