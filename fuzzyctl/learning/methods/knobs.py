"""Any fuzzy system with some of its numbers left open, run by the engine. For the methods that take every shape."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.engine import Stepper, lower
from fuzzyctl.learning.data.rows import Rows, half_range, unscaled
from fuzzyctl.learning.data.task import Task
from fuzzyctl.model import SHAPES, Address, Controller, FuzzySystem, Output, Variable, as_controller, with_values

_REACH = 0.35
"""A corner moves up to this share of the way to the next, so no two can cross, and no hole can open."""
_LANES = 256


@dataclass(frozen=True)
class Knob:
    """Turning it by t, from `low` to `high`, adds t × `unit` to the numbers at its addresses."""

    addresses: tuple[Address, ...]
    unit: float
    low: float
    high: float


def set_knobs(system: FuzzySystem, block: int = 0) -> list[Knob]:
    """For the sets and the Sugeno consequents of the system, which is this block of its controller."""
    knobs = [k for v, variable in enumerate(system.inputs) for k in _shaped(variable, ("blocks", block, "inputs", v))]
    for v, output in enumerate(system.outputs):
        knobs += _shaped(output, ("blocks", block, "outputs", v))
        knobs += _consequents(output, system, ("blocks", block, "outputs", v))
    return knobs


def _shaped(variable: Variable, place: Address) -> Iterator[Knob]:
    """Corners that coincide, such as a peak and its neighbours' feet, move as one."""
    half, corners = half_range(variable), defaultdict(list)
    integrated = isinstance(variable, Output) and variable.reads == "area"
    for t, term in enumerate(variable.terms):
        shape = SHAPES.get(term.shape)
        # The engine would redraw a curved output set for every trial.
        if shape is None or term.shape == "constant" or (integrated and not shape.corners):
            continue
        for p, (value, kind) in enumerate(zip(term.parameters, shape.kinds(len(term.parameters)), strict=True)):
            address = (*place, "terms", t, "parameters", p)
            if kind == "position":
                corners[value].append(address)
            elif kind == "width":
                yield Knob((address,), value, 0.0 if term.shape == "cosine" else -0.4, 1.0)
    places = sorted(corners)
    gaps = np.diff([places[0] - half, *places, places[-1] + half]) * _REACH / half if places else np.empty(0)
    for k, value in enumerate(places):
        if isinstance(variable, Output):
            yield Knob(tuple(corners[value]), half, -gaps[k], gaps[k + 1])
        elif variable.range[0] < value < variable.range[1]:
            left, right = ((end - value) * _REACH / half for end in variable.range)
            yield Knob(tuple(corners[value]), half, max(-gaps[k], left), min(gaps[k + 1], right))


def _consequents(output: Output, system: FuzzySystem, place: Address) -> Iterator[Knob]:
    """A rule's own constant may go anywhere in the range. Those that rules share are labels, and keep their order."""
    half = half_range(output)
    labels = [t.parameters[0] for t in output.terms if t.shape == "constant" and len(output.terms) < len(system.rules)]
    for t, term in enumerate(output.terms):
        if term.shape == "constant":
            (value,) = term.parameters
            stops = [*(end - value for end in output.range), *(_REACH * (label - value) for label in labels)]
            low, high = max((s for s in stops if s < 0), default=0.0), min((s for s in stops if s > 0), default=0.0)
            yield Knob(((*place, "terms", t, "parameters", 0),), half, low / half, high / half)
        elif term.shape == "linear":
            for p, unit in enumerate([*(half / half_range(variable) for variable in system.inputs), half]):
                yield Knob(((*place, "terms", t, "parameters", p),), unit, -2.0, 2.0)


class Console:
    """A controller with knobs, lowered once. Every turn is 0 for the controller as it is."""

    def __init__(self, controller: Controller, knobs: Sequence[Knob]) -> None:
        self._program = lower(controller, [address for knob in knobs for address in knob.addresses])
        self._owners = np.repeat(np.arange(len(knobs)), np.array([len(k.addresses) for k in knobs], dtype=int))
        self._units = np.array([knob.unit for knob in knobs])
        self.bounds = np.array([knob.low for knob in knobs]), np.array([knob.high for knob in knobs])

    def stepper(self, turns: Floats) -> Stepper:
        return self._program.stepper(self._program.values + (turns * self._units)[self._owners])

    def controller(self, turns: Floats) -> Controller:
        """Turns are rounded, for the file's sake; numbers that were not turned stay exactly as they were."""
        changes = (turns.round(7) * self._units)[self._owners]
        triples = zip(self._program.addresses, self._program.values, changes, strict=True)
        return with_values(self._program.controller, {a: float(f"{v + c:.12g}") for a, v, c in triples if c})


@dataclass(frozen=True)
class Setting:
    """A task's system with its knobs turned, as a model."""

    task: Task
    console: Console
    turns: Floats

    @classmethod
    def at_rest(cls, task: Task, system: FuzzySystem, knobs: Sequence[Knob]) -> Self:
        return cls(task, Console(as_controller(system), knobs), np.zeros(len(knobs)))

    @cached_property
    def stepper(self) -> Stepper:
        return self.console.stepper(self.turns)

    @property
    def system(self) -> FuzzySystem:
        return self.console.controller(self.turns).systems[0]

    def errors(self, rows: Rows) -> Floats:
        return Bench(self.task, rows).errors(self.stepper)


class Bench:
    """Rows made ready for many trials."""

    def __init__(self, task: Task, rows: Rows) -> None:
        self._signals, self._output = unscaled(task.inputs, rows.x).T.copy(), task.output
        self._targets = task.output.offset + task.output.scale * rows.y
        self._holds = bool(task.start and task.start.outputs[0].fallback.hold)
        self._memory: Floats | None = None

    def errors(self, stepper: Stepper) -> Floats:
        """Scaled. All steppers must be of one console."""
        if self._memory is None:
            self._memory = stepper.memory(_LANES)
        outputs, inputs = np.empty(len(self._targets)), len(self._signals)
        for first in range(0, len(outputs), _LANES):
            part = self._signals[:, first : first + _LANES]
            view = stepper.view(self._memory, part.shape[1])
            view[:inputs] = part
            if self._holds:
                view[inputs:] = 0.0
            stepper.step(self._memory, part.shape[1])
            outputs[first : first + _LANES] = view[inputs]
        return (self._targets - outputs) / self._output.scale
