"""Aggregation and defuzzification in integers (design steps 8 and 9), where each conclusion is a place."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fuzzyctl.firmware.codes import Coding, Values
from fuzzyctl.firmware.fixed_point import Body, Constant, Slot, Table, Value, clamp, maximum, total
from fuzzyctl.firmware.fixed_point.routines import divide_signed, rounded_shift
from fuzzyctl.firmware.forms.norms import Precision
from fuzzyctl.firmware.forms.rules import Fire
from fuzzyctl.firmware.forms.surface import Surface
from fuzzyctl.model import Operator


@dataclass(frozen=True)
class Stage:
    """What every defuzzifier starts from."""

    code: Body
    surface: Surface
    precision: Precision
    #: Of conclusions.
    count: int
    #: The norm for rules with the same conclusion; None if each counts by itself.
    merge: Operator | None


class Defuzzifier(ABC):
    """`start` gives what each rule calls, and `finish` a code that stands for centre + unit × code."""

    description: str
    centre: float
    unit: float
    #: Whether scaling every strength alike leaves the result alone.
    relative = False
    #: Whether the rules are a full grid on partitions, so that the strongest is never weak.
    on_partitions = False

    def __init__(self, stage: Stage) -> None:
        self.code, self.surface, self.precision = stage.code, stage.surface, stage.precision
        self.count, self.merge, self.name = stage.count, stage.merge, stage.surface.output.name

    def start(self) -> Fire:
        code, one = self.code, self.precision.one
        levels = self.levels = code.variable("levels", 0, (0, one), self.count)

        def fire(strength: Value, conclusion: Value) -> None:
            which = code.let("conclusion", conclusion)
            if self.merge == Operator("max"):
                with code.when(strength > levels[which]):
                    code.assign(levels, strength, which)
            else:
                merged = self.precision.combine(code, self.merge, [levels[which], strength]) if self.merge else strength
                code.assign(levels, merged, which)

        return fire

    @abstractmethod
    def accumulate(self) -> Value:
        """After the rules. Gives whether there is a result."""

    @abstractmethod
    def finish(self) -> Value: ...

    def quotient(self, moment: Value, weight: Value) -> Value:
        """moment / weight, from −1 to 1, in `quotient_bits`."""
        self.code.comment("Defuzzify.")
        return divide_signed(self.code, moment, self.code.let("whole", maximum(weight, 0)), self.quotient_bits)

    @property
    def quotient_bits(self) -> int:
        return 15 if self.precision.bits == 16 else 24

    def spare_bits(self, term: Value, count: int) -> int:
        """The shift that lets `count` such terms add up in 32 bits, or in 64 at the higher precision."""
        excess = (term.magnitude * count).bit_length() - (30 if self.precision.bits == 16 else 61)
        return 8 if 2 < excess < 8 else max(excess, 0)


def centred(low: float, high: float) -> tuple[float, float]:
    """A centre and the greatest distance from it. The centre is 0 if possible, which keeps 0 exact."""
    centre = 0.0 if low <= 0 <= high else (low + high) / 2
    return centre, max(high - centre, centre - low) or 1.0


class WeightedPlaces(Defuzzifier):
    """The weighted average or sum of places that are linear in the inputs and in the rule's own strength."""

    def __init__(self, stage: Stage, inputs: Sequence[Slot], places: Values, weights: Values, rules: int) -> None:
        """A row of `places` has a gain for each input's code, one for the strength, and a constant."""
        super().__init__(stage)
        self.rules, self.average = rules, not self.surface.output.defuzzifier.name.endswith("-sum")
        self.relative = self.average and not places[:, -2].any() and self.merge in (None, Operator("max"))
        kind = "linear consequents" if places[:, :-2].any() else "places"
        self.description = f"weighted {'average' if self.average else 'sum'} of {kind}"
        held = [self._within_range(axis, slot) for axis, slot in enumerate(inputs)]
        self.inputs = {slot.name: value for slot, (value, _) in zip(inputs, held, strict=True)}
        places = places / np.array([*(2.0**lift for _, lift in held), 1, 1])
        ends = np.array([*((value.low, value.high) for value, _ in held), (0, 1), (1, 1)], dtype=float)
        products = places[:, :, None] * ends
        low, high = products.min(axis=2).sum(axis=1).min(), products.max(axis=2).sum(axis=1).max()
        self.centre, self.radius = centred(low, high) if self.average else (0.0, max(-low, high) or 1.0)
        self.places = np.column_stack([places[:, :-1], places[:, -1] - self.centre])
        self.sizes = np.abs(ends).max(axis=1)
        self.weights = Table(
            f"{self.name}_areas", [self.precision.degree(w) for w in weights / weights.max()], "The area of each set."
        )
        self.columns, self.place_shift = self._columns()

    def _within_range(self, axis: int, slot: Slot) -> tuple[Value, int]:
        """An input held to its range, and the bits that it has gained if that range ends between two codes."""
        low, high = self.surface.corners[axis][[0, -1]]
        if low - slot.low < 1e-6 and slot.high - high < 1e-6:
            return slot.value, 0
        lift = max(15 - slot.value.magnitude.bit_length(), 0)
        held = clamp(slot.value << lift, round(low * 2**lift), round(high * 2**lift))
        return self.code.let(f"{slot.name}_held", held), lift

    def _columns(self) -> tuple[list[Table], int]:
        """Tables for `places`, and the shift that brings their sum to `quotient_bits`."""
        per_unit = (2**self.quotient_bits - 2) / self.radius
        self.unit = 1 / per_unit
        shift = 0
        if self.places[:, :-2].any():
            largest = np.abs(self.places).max(axis=0) * per_unit
            room = largest @ self.sizes if self.precision.bits == 16 else largest.max()
            shift = max(math.floor(math.log2(2**30 / room)), 0)
        labels = [f"gain on the code of {name}" for name in self.inputs] + ["gain on its strength", "constant"]
        names = [f"per_{name}" for name in self.inputs] + ["per_strength", "places"]
        scales = [2**shift] * len(self.inputs) + [1, 2**shift]
        return [
            Table(f"{self.name}_{name}", np.rint(column * per_unit * scale), f"Each conclusion's {label}.")
            for name, label, column, scale in zip(names, labels, self.places.T, scales, strict=True)
        ], shift

    def start(self) -> Fire:
        self.weight, self.moment = self.code.variable("weight", 0), self.code.variable("moment", 0)
        return super().start() if self.merge else self._weigh

    def _weigh(self, strength: Value, conclusion: Value) -> None:
        code, (*gains, per_strength, constants) = self.code, self.columns
        with code.when(strength > 0):
            which = code.let("conclusion", conclusion)
            terms = [gain[which] * x for gain, x in zip(gains, self.inputs.values(), strict=True)]
            place = rounded_shift(total([constants[which], *terms]), self.place_shift)
            place = code.let("place", place + ((strength * per_strength[which]) >> self.precision.bits))
            # Each place lies within the radius, but for the rounding of its gains.
            place = code.let("bounded", clamp(place, -(2**self.quotient_bits) + 1, 2**self.quotient_bits - 1))
            area = self.weights[which]
            share = code.let(
                "share", strength if area.low == self.precision.one else self.precision.product(strength, area)
            )
            code.add(self.weight, share)
            code.add(self.moment, (share * place) >> self._moment_shift)

    @property
    def _moment_shift(self) -> int:
        return self.spare_bits(
            Constant(self.precision.one << self.quotient_bits), self.count if self.merge else self.rules
        )

    def accumulate(self) -> Value:
        if self.merge:
            with self.code.repeat("set", self.count) as which:
                self._weigh(self.code.let("level", self.levels[which]), which)
        return self.weight.value > 0

    def finish(self) -> Value:
        if self.average:
            return self.quotient(self.moment.value, self.weight.value << self.quotient_bits - self._moment_shift)
        shift = max(self.moment.value.magnitude.bit_length() - 27, 0)
        self.unit *= 2 ** (shift + self._moment_shift) / self.precision.one
        return rounded_shift(self.moment.value, shift)


class Winner(Defuzzifier):
    """The place of the first of the strongest conclusions, as for a classifier."""

    description = "winner takes all"
    relative = True

    def __init__(self, stage: Stage, places: Values) -> None:
        super().__init__(stage)
        coding = Coding.of_values(places.tolist())
        self.centre, self.unit = coding.offset, coding.scale
        self.places = Table(f"{self.name}_places", np.rint(coding.code(places)), "What each conclusion stands for.")

    def accumulate(self) -> Value:
        code = self.code
        code.comment("Defuzzify: the first of the strongest conclusions wins.")
        self.winner = code.variable("winner", 0, (0, self.count - 1))
        with code.repeat("set", self.count) as which, code.when(self.levels[which] > self.levels[self.winner.value]):
            code.assign(self.winner, which)
        return self.levels[self.winner.value] > 0

    def finish(self) -> Value:
        return self.places[self.winner.value]
