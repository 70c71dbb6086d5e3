"""A Python function as the controller: slower, but with the same sensors, limits and results."""

import copy
import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import BuiltinFunctionType, FunctionType
from typing import Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.compiler import Routine
from fuzzyctl.engine import Stepper
from fuzzyctl.errors import FuzzyctlError, suggest
from fuzzyctl.model import Controller, Signal, Status, Sum
from fuzzyctl.sim.scenarios.scenario import Scenario
from fuzzyctl.sim.scenarios.wiring import connections


def python_stepper(
    function: Callable[[Floats], Any],
    inputs: list[Signal | str],
    outputs: list[Signal | str],
    name: str = "function",
) -> Stepper:
    """A controller without memory, given as a function from (episodes, inputs) to (episodes, outputs).

    An episode whose sample was dropped keeps its last outputs, so the function never sees NaN.

    Args:
        function: Takes an array of (episodes, inputs), and returns one of (episodes, outputs).
        inputs: The signals that it reads, or their names.
        outputs: The signals that it gives, or their names.
        name: What results call the controller.
    """
    interface = _interface(name, inputs, outputs)
    first_output, status = len(inputs), len(inputs) + len(outputs)

    def step(rows: Floats, _: int) -> None:
        observations = rows[:first_output].T
        valid = np.flatnonzero(~np.isnan(observations).any(axis=1))
        rows[status] = Status.INVALID
        if len(valid):
            actions = np.asarray(function(observations[valid]), dtype=float)
            if actions.shape != (len(valid), len(outputs)) and (actions.shape, len(outputs)) != (valid.shape, 1):
                cause = f"'{name}' gave shape {actions.shape} for observations of shape {(len(valid), first_output)}"
                raise FuzzyctlError(cause, f"Return a row of {', '.join(interface.output_names)} for each observation.")
            rows[first_output:status, valid] = actions.T
            rows[status, valid] = 0

    return Stepper(interface, Routine.in_python(step, status + 1), np.zeros(1))


def function_stepper(function: Callable[..., Any], scenario: Scenario) -> Stepper:
    """Make a controller of a function that takes one sample's readings, and returns the actions.

    Its arguments are named after sensors, set points and `time`. A lone argument of another name gets all sensors and
    set points as an array. An argument `memory` gets a dictionary that is empty when an episode starts.

    Args:
        function: The function. Of an object that can be called, each episode gets a copy of its own.
        scenario: The scenario whose signals it reads and drives.
    """
    call = _FunctionCall(function, scenario)
    interface = _interface(call.name, call.inputs, call.outputs)
    first_output, status = len(call.inputs), len(call.inputs) + len(call.outputs)
    episodes: dict[int, Callable[[list[float]], list[float]]] = {}

    def step(rows: Floats, _: int) -> None:
        # The last row counts the samples, and so is 0 in a new episode.
        sample = int(rows[-1, 0])
        rows[-1] += 1
        if not sample:
            episodes.update({lane: call.for_new_episode() for lane in range(rows.shape[1])})
        rows[status] = Status.INVALID
        for lane, readings in enumerate(rows[:first_output].T.tolist()):
            if not any(map(math.isnan, readings)):
                rows[first_output:status, lane] = actions = episodes[lane](readings)
                rows[status, lane] = 0
                if lane == 0 and sample.bit_count() <= 1:
                    call.check_repeatable(readings, actions)

    return Stepper(interface, Routine.in_python(step, status + 2), np.zeros(1))


class _FunctionCall:
    """How a user's `function` is called in a `scenario`."""

    def __init__(self, function: Callable[..., Any], scenario: Scenario) -> None:
        self._function, self.name = function, function_name(function)
        readable, self.outputs = connections(scenario, None)
        arguments = dict(inspect.signature(function).parameters)
        self._takes_memory = "memory" not in readable and arguments.pop("memory", None) is not None
        self._is_object = not isinstance(function, FunctionType | BuiltinFunctionType | partial)
        named = [name for name in arguments if scenario.wired(name) in (*readable, "time")]
        unknown = [
            one.name
            for one in arguments.values()
            if one.name not in named and one.default is one.empty and one.kind != one.VAR_KEYWORD
        ]
        self._takes_array = len(unknown) == 1 and not named
        if not self._takes_array and (unknown or not named):
            cause = f"takes '{unknown[0]}', which is no sensor or set point" if unknown else "reads no signal"
            raise FuzzyctlError(f"the function '{self.name}' {cause}", suggest("".join(unknown[:1]), readable))
        self.inputs = readable if self._takes_array else tuple(named)

    def for_new_episode(self) -> Callable[[list[float]], list[float]]:
        function = copy.deepcopy(self._function) if self._is_object else self._function
        return partial(self._actions, partial(function, memory={}) if self._takes_memory else function)

    def check_repeatable(self, readings: list[float], actions: list[float]) -> None:
        """Episodes run side by side, so state in a closure or a global would mix them up."""
        if self._takes_memory or self._is_object:
            return
        if not np.array_equal(self._actions(self._function, readings), actions, equal_nan=True):
            fix = "Give it an argument `memory`, and keep its state or its random generator in that dictionary."
            raise FuzzyctlError(f"the function '{self.name}' gave two results for the same readings", fix)

    def _actions(self, function: Callable[..., Any], readings: list[float]) -> list[float]:
        if self._takes_array:
            result = function(np.array(readings))
        else:
            result = function(**dict(zip(self.inputs, readings, strict=True)))
        if isinstance(result, float) and len(self.outputs) == 1:
            return [result]
        actions = np.ravel([result.get(name) for name in self.outputs] if isinstance(result, Mapping) else result)
        if len(actions) != len(self.outputs) or actions.dtype.kind not in "biuf":
            fix = f"Return a number for each of: {', '.join(self.outputs)}."
            raise FuzzyctlError(f"the function '{self.name}' returned {repr(result)[:60]}", fix)
        return list(actions.astype(float))


def function_name(function: Callable[..., Any]) -> str:
    """What results call a `function` that is the controller."""
    named = getattr(function, "func", function)
    return str(getattr(named, "__name__", type(named).__name__)).strip("<>")


def _interface(name: str, inputs: Sequence[Signal | str], outputs: Sequence[Signal | str]) -> Controller:
    """Only the names and ranges of this stand-in are read."""
    names = [signal if isinstance(signal, str) else signal.name for signal in outputs]
    return Controller(name, [Sum(output, {}) for output in names], inputs=inputs, outputs=outputs)
