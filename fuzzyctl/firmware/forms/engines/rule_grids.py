"""Running a grid of rules in integers, by visiting only the cells that are active."""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from fuzzyctl.firmware.fixed_point import Body, CTable, CValue, Slot, known, minimum, select, total
from fuzzyctl.firmware.forms.engines.degrees import degree_function, fuzzify, partition_peaks
from fuzzyctl.firmware.forms.engines.norms import ZERO_IF_ANY_IS, Precision
from fuzzyctl.firmware.forms.engines.rules import Clause, FireRule, in_order
from fuzzyctl.firmware.forms.knots import locate
from fuzzyctl.firmware.forms.surface import CodedSurface
from fuzzyctl.model import Operator

Pairs = dict[int, tuple[CValue, CValue]]
"""By input: the degrees of the lower and of the upper set that hold."""


class RuleGrid:
    """Runs rules that each name one set of every input. Only the cells whose sets all hold are visited."""

    def __init__(self, surface: CodedSurface, clauses: Sequence[Clause], precision: Precision) -> None:
        self.surface, self.precision, self.norm = surface, precision, clauses[0].condition.norm or Operator("min")
        curves = in_order(clauses)
        self.axes = [[curve for curve in curves if curve.axis == axis] for axis in range(len(surface.codings))]
        numbers = {curve: number for own in self.axes for number, curve in enumerate(own)}
        shape = [len(own) for own in self.axes]
        self.conclusions, self.weights = np.zeros(shape, np.int64), np.zeros(shape, np.int64)
        for clause in clauses:
            cell = tuple(numbers[curve] for curve in sorted(clause.curves or (), key=lambda curve: curve.axis))
            self.conclusions[cell], self.weights[cell] = clause.conclusion, precision.degree(clause.weight)
        # A partition's degrees are not exact at 0, so they cannot tell where an empty cell leaves a hole.
        exact = self.weights.all() and precision.bits == 16
        self.peaks = [partition_peaks(surface, own) if exact else None for own in self.axes]
        self.strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]

    @staticmethod
    def suits(surface: CodedSurface, clauses: Sequence[Clause]) -> bool:
        """Whether the `clauses` fill at least a third of a grid over the inputs of `surface`, under one AND norm."""
        cells = {frozenset(clause.curves or ()) for clause in clauses}
        axes, norms = list(range(len(surface.codings))), {clause.condition.norm for clause in clauses}
        complete = all(sorted(curve.axis for curve in clause.curves or ()) == axes for clause in clauses)
        size = math.prod(sum(curve.axis == axis for curve in in_order(clauses)) for axis in axes)
        absorbing = len(norms) == 1 and all(norm and norm.name in ZERO_IF_ANY_IS for norm in norms)
        return complete and absorbing and len(cells) == len(clauses) and size <= 3 * len(clauses)

    @property
    def all_partitions(self) -> bool:
        """Whether every input's sets are triangles that add up to 1, so that exactly two of them hold."""
        return all(peaks is not None for peaks in self.peaks)

    def window_width(self) -> int:
        """The most conclusions, counted from the lowest to the highest, that can be active together."""
        cells = np.lib.stride_tricks.sliding_window_view(self.conclusions, (2,) * self.conclusions.ndim)
        return int(np.ptp(cells.reshape(-1, 2**self.conclusions.ndim), axis=1).max()) + 1

    def _located(self, body: Body, inputs: Sequence[Slot]) -> tuple[Pairs, CValue]:
        """The degrees of the two active sets of each input on a partition, and the first active rule's index."""
        pairs, cells, one = {}, [], self.precision.one
        for axis, (slot, peaks) in enumerate(zip(inputs, self.peaks, strict=True)):
            if peaks is not None:
                body.comment(f"Fuzzify {slot.name}: two neighbouring sets hold, and their degrees add up to {one}.")
                position = locate(body, slot.name, slot.value, peaks, 16 if len(peaks) <= 17 else 32)
                pairs[axis] = body.let(f"{slot.name}_rest", one - position.fraction), position.fraction
                cells.append(position.cell * self.strides[axis])
        return pairs, body.let("first", total(cells))

    def _tables(self) -> tuple[CTable, CTable]:
        name, names = self.surface.output.name, self.surface.input_names
        sets = " x ".join(f"{len(own)} sets of {input_name}" for own, input_name in zip(self.axes, names, strict=True))
        conclusions = CTable(f"{name}_rules", self.conclusions, f"The conclusion of each rule: {sets}.")
        return conclusions, CTable(
            f"{name}_rule_weights", self.weights, "Each rule's weight; 0 where there is no rule."
        )

    def _strength(self, body: Body, truths: Sequence[CValue], weight: CValue) -> CValue:
        return body.let("strength", self.precision.weighted(self.precision.combine(body, self.norm, truths), weight))

    def run_windowed(self, body: Body, inputs: Sequence[Slot], start: Callable[[CValue, int], FireRule]) -> None:
        """As `run`, but quicker, for one or two inputs on partitions.

        Only a window of neighbouring conclusions can fire. `start` is given the lowest of them and the window's width,
        and the rules then number their conclusions from that lowest one.
        """
        (pairs, first), (conclusions, weights), width = self._located(body, inputs), self._tables(), self.window_width()
        corners = list(itertools.product((0, 1), repeat=len(inputs)))
        rules = [first + int(np.dot(corner, self.strides)) for corner in corners]
        body.comment("Infer from the rules whose sets all hold.")
        found = [body.let(f"conclusion {k}", conclusions[rule]) for k, rule in enumerate(rules)]
        lowest = body.let("lowest", minimum(reduce(minimum, found), conclusions.high + 1 - width))
        fire = start(lowest, width)
        for corner, rule, conclusion in zip(corners, rules, found, strict=True):
            strength = self._strength(body, [pairs[axis][side] for axis, side in enumerate(corner)], weights[rule])
            # No cell's conclusions span more than the width.
            fire(strength, known(conclusion - lowest, 0, width - 1))

    def run(self, body: Body, inputs: Sequence[Slot], start: Callable[[], FireRule]) -> None:
        """Write the fuzzification of the `inputs` and the rules into `body`. `start` gives what each rule calls."""
        (pairs, first), (conclusions, weights) = self._located(body, inputs), self._tables()
        loose = [curve for axis, own in enumerate(self.axes) if axis not in pairs for curve in own]
        degrees = fuzzify(body, degree_function(self.surface, loose, self.precision), loose, inputs) if loose else None
        body.comment("Infer from the rules whose sets all hold.")
        fire = start()

        def visit(axes: Sequence[int], rule: CValue, truths: list[CValue]) -> None:
            """The other inputs' sets, one input after another."""
            if not axes:
                self._around(
                    body,
                    pairs,
                    rule,
                    lambda at, more: fire(self._strength(body, truths + more, weights[at]), conclusions[at]),
                )
                return
            assert degrees is not None
            axis, name = axes[0], inputs[axes[0]].name
            with body.repeat(f"{name}_set", len(self.axes[axis])) as which:
                degree = body.let(f"{name}_degree", degrees[which + loose.index(self.axes[axis][0])])
                with body.when(degree > 0):
                    visit(axes[1:], body.let(f"{name}_rule", rule + which * self.strides[axis]), [*truths, degree])

        visit([axis for axis in range(len(inputs)) if axis not in pairs], first, [])

    def _around(self, body: Body, pairs: Pairs, first: CValue, use: Callable[[CValue, list[CValue]], None]) -> None:
        """Call `use` for each combination of the partitions' active sets, with its rule's index and its degrees."""
        distances = [sum(steps) for steps in itertools.product(*[(0, self.strides[axis]) for axis in pairs])]
        offsets = CTable(
            f"{self.surface.output.name}_corners", distances, "From a cell's first rule to each of its rules."
        )
        with body.repeat("corner", len(distances)) as corner:
            truths = [
                body.let(
                    f"{self.surface.input_names[axis]}_degree",
                    select(corner.low_bits(bit + 1) >= 1 << bit, upper, lower),
                )
                for bit, (axis, (lower, upper)) in zip(reversed(range(len(pairs))), pairs.items(), strict=True)
            ]
            use(body.let("rule", first + offsets[corner]), truths)
