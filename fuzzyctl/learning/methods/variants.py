"""A fuzzy system at any point of its parameter space: its errors from the engine, and derivatives from the compiler."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.compiler import Function, jacobian
from fuzzyctl.engine import Program, lower
from fuzzyctl.learning.data.rows import Rows, unscaled
from fuzzyctl.learning.data.task import Task
from fuzzyctl.model import Controller, FuzzySystem, as_controller
from fuzzyctl.parameters import ParameterSpace, Selection

_LANES = 256
_ROWS_PER_STEP = 5
"""A fit is short, so it counts this many rows as one step towards getting machine code of its own."""
_DIFFERENCE_STEP = 1e-6


def learner_space(controller: Controller | FuzzySystem, parts: Sequence[str], **options: Any) -> ParameterSpace:
    """The parameter space of a learner. The data decide the shape of the surface, so it keeps no symmetry or trend.

    Args:
        controller: The controller or the fuzzy system at the start.
        parts: The kinds of parameter that are free.
        **options: Further arguments of `ParameterSpace`, and `bounds` for its selection.
    """
    # The engine would have to draw a curved Mamdani output set again for every change, so such sets stay as they are.
    frozen = [
        f"{system.name}.{output.name}.sets"
        for system in as_controller(controller).systems
        for output in system.outputs
        if output.reads == "area" and not all(term.corners or term.shape == "constant" for term in output.terms)
    ]
    selection = Selection(parts, frozen, options.pop("bounds", {}), optional=frozen)
    return ParameterSpace(controller, selection, symmetry=False, trends={}, **options)


def half_widths(space: ParameterSpace) -> Floats:
    """Half the distance between the bounds of each parameter of a `space`, which is a natural unit for it."""
    return np.array([(parameter.bounds[1] - parameter.bounds[0]) / 2 for parameter in space.parameters])


def tidy_controller(space: ParameterSpace, values: Floats, units: Floats | None = None) -> Controller:
    """The controller for some values, rounded so that the file is readable. Values that did not move stay exact.

    Args:
        space: The parameter space.
        values: Valid values.
        units: A size for each value, of which seven decimals are kept. By default these are the `half_widths`.
    """
    factors = 10.0 ** (7 - np.rint(np.log10(half_widths(space) if units is None else units)))
    moved = abs(values - space.values) * factors > 0.5
    return space.controller(space.project(np.where(moved, np.rint(values * factors) / factors, space.values)))


def output_function(program: Program) -> Function:
    """The first output of a `program` as a function of its inputs alone, with all of its memory at 0."""
    step, count = program.function, len(program.controller.inputs)
    output = replace(step, results=(step.results[program.targets.index(count)],))
    return Function.trace(lambda *inputs: output(*inputs, *[0.0] * (step.inputs - count)), count)


def with_function(program: Program, function: Function) -> Program:
    """A `program` that runs another `function` of the same parameters. Its rows are the inputs and then the results."""
    return replace(program, function=function, targets=tuple(function.inputs + k for k in range(len(function.results))))


class OpenSystem:
    """A fuzzy system that is traced once, with the numbers of its parameter space left open.

    Args:
        task: Says how the rows are scaled.
        space: The parameter space of a system with one output.
    """

    def __init__(self, task: Task, space: ParameterSpace) -> None:
        self.task, self.space, self.units = task, space, half_widths(space)
        self._program = lower(space.start, space.addresses)

    @cached_property
    def function(self) -> Function:
        """The output as a function of the inputs and of the space's numbers."""
        return output_function(self._program)

    @cached_property
    def _outputs(self) -> Program:
        return with_function(self._program, self.function)

    @cached_property
    def _derivatives(self) -> Program | None:
        """None if a routine reads the parameters for itself, as the centroid does with the corners of output sets."""
        if any(routine.reads_table for routine in self.function.routines):
            return None
        return with_function(self._program, jacobian(self.function, parameters=range(len(self.space.addresses))))

    def outputs(self, values: Floats, x: Floats) -> Floats:
        """The scaled output for each row.

        Args:
            values: Valid values of the space.
            x: The scaled inputs, as (inputs, rows).
        """
        (outputs,) = self._run(self._outputs, x.shape[1] // _ROWS_PER_STEP, values, x)
        return np.asarray((outputs - self.task.output.offset) / self.task.output.scale)

    def derivatives(self, values: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The scaled outputs, and their derivatives by the values as (values, rows).

        Args:
            values: Valid values of the space.
            x: The scaled inputs, as (inputs, rows).
        """
        if self._derivatives is None:
            outputs = self.outputs(values, x)
            steps = _DIFFERENCE_STEP * self.units
            steps = np.where(values + steps > self.space.bounds[1], -steps, steps)
            moved = np.array([self.outputs(values + step, x) for step in np.diag(steps)])
            return outputs, (moved - outputs) / steps[:, None]
        results, output = self._run(self._derivatives, 0, values, x), self.task.output
        return (results[0] - output.offset) / output.scale, self.space.jacobian.T @ results[1:] / output.scale

    def _run(self, program: Program, steps: int, values: Floats, x: Floats) -> Floats:
        routine = program.routine_for(steps)
        table, signals = self._program.table(self.space.numbers(values)), unscaled(self.task.inputs, x).T
        memory, results = routine.memory(_LANES), np.empty((len(program.targets), x.shape[1]))
        for first in range(0, x.shape[1], _LANES):
            part = signals[:, first : first + _LANES]
            rows = routine.view(memory, part.shape[1])
            rows[: len(part)] = part
            routine.run(table, memory, part.shape[1])
            results[:, first : first + _LANES] = rows[len(part) : len(part) + len(results)]
        return results


@dataclass(frozen=True)
class Variant:
    """An open system at some valid values, as a model to train."""

    open_system: OpenSystem
    values: Floats

    @classmethod
    def at_start(cls, open_system: OpenSystem) -> Self:
        """The variant that equals the start of an `open_system`."""
        return cls(open_system, open_system.space.values)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest of each value."""
        return self.open_system.space.bounds

    @property
    def units(self) -> Floats:
        """A natural size for each value."""
        return self.open_system.units

    @property
    def system(self) -> FuzzySystem:
        """The variant as an ordinary fuzzy system."""
        return tidy_controller(self.open_system.space, self.values).systems[0]

    def with_values(self, values: Floats) -> Self:
        """The variant at the valid values nearest to these `values`."""
        return replace(self, values=self.open_system.space.project(values))

    def errors(self, rows: Rows) -> Floats:
        """The scaled target minus the output, for each of the `rows`."""
        return rows.y - self.open_system.outputs(self.values, rows.x)

    def gradient(self, rows: Rows) -> tuple[float, Floats]:
        """The mean squared error on the `rows`, and its gradient by the values."""

        def sums(part: Rows) -> tuple[float, Floats]:
            outputs, derivatives = self.open_system.derivatives(self.values, part.x)
            errors = part.y - outputs
            return float(errors @ errors), -2 * (derivatives @ errors)

        squares, gradient = rows.total(sums, len(self.values))
        return squares / len(rows), gradient / len(rows)

    def normal_equations(self, rows: Rows) -> tuple[Floats, Floats]:
        """JᵀJ and Jᵀe on the `rows`, where J has the outputs' derivatives by the values and e the errors."""

        def sums(part: Rows) -> tuple[Floats, Floats]:
            outputs, derivatives = self.open_system.derivatives(self.values, part.x)
            return derivatives @ derivatives.T, derivatives @ (part.y - outputs)

        matrix, right = rows.total(sums, len(self.values))
        return matrix, right
