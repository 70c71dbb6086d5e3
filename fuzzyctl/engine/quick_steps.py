"""Steps from Python with the least overhead, for a caller that brings one row or a few at a time."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fuzzyctl.compiler import (
    FLOATS,
    INTEGERS,
    WIDTH,
    Kernel,
    Pointer,
    Routine,
    Value,
    branching,
    call,
    padded,
    quick_call,
    store,
)
from fuzzyctl.engine.batches import FELL_BACK
from fuzzyctl.engine.program import LEAST_STEPS, WORTH_COMPILING
from fuzzyctl.engine.stepper import Stepper

_GROUP = 64


class QuickSteps:
    """Runs a `stepper` of the engine. Calls keep Python's global lock, so threads can share its memory.

    If it `keeps_state`, `run(rows, outputs, state, count)` advances the states of so many rows. If not,
    `run(row, outputs)` takes a first step on one row, given as bytes. Both give the number of fallbacks.
    The arrays must be contiguous floats of the right sizes.
    """

    def __init__(self, stepper: Stepper, keeps_state: bool) -> None:
        self._stepper, self._keeps_state = stepper, keeps_state
        self._steps = 0
        self._first: Callable[..., int] | None = None
        self.run: Callable[..., int] = self._counting

    def _counting(self, *arguments: Any) -> int:
        """Until the controller has earned machine code of its own."""
        self._steps += max(arguments[-1], LEAST_STEPS) if self._keeps_state else LEAST_STEPS
        if self._steps >= WORTH_COMPILING:
            self.run = self._bound(self._stepper.routine_for(self._steps))
            return self.run(*arguments)
        self._first = self._first or self._bound(self._stepper.routine)
        return self._first(*arguments)

    def _bound(self, routine: Routine) -> Callable[..., int]:
        stepper, controller = self._stepper, self._stepper.controller
        assert stepper.program is not None
        memory = routine.memory(_GROUP if self._keeps_state else 1)
        sizes = len(controller.inputs), len(controller.outputs), stepper.program.memory_end - stepper.status_row
        fixed = routine.function, routine.code, stepper.table, memory, *sizes
        given = [np.ndarray] * 3 + [int] if self._keeps_state else [bytes, np.ndarray]
        return quick_call(_kernel(self._keeps_state), fixed, given)


@cache
def _kernel(keeps_state: bool) -> Kernel:
    kinds = [int, INTEGERS, FLOATS, FLOATS, int, int, int, FLOATS, FLOATS]
    return Kernel(_steps, [*kinds, FLOATS, int] if keeps_state else kinds)


@branching
def _steps(
    function: Value,
    code: Pointer,
    table: Pointer,
    memory: Pointer,
    inputs: Value,
    outputs: Value,
    state_size: Value,
    rows: Pointer,
    results: Pointer,
    state: Pointer = None,
    count: Value = 1,
) -> Value:
    fallbacks = 0
    for start in range(0, count, _GROUP):
        lanes = min(count - start, _GROUP)
        stride = padded(lanes)
        given, status = memory[inputs * stride :], memory[(inputs + outputs) * stride :]
        for lane in range(lanes):
            row = start + lane
            for k in range(inputs):
                _put(memory[k * stride :], lane, rows[row * inputs + k], state is None)
            for k in range(outputs if state is not None else 0):
                given[k * stride + lane] = results[row * outputs + k]
            for k in range(state_size):
                _put(status[k * stride :], lane, 0.0 if state is None else state[row * state_size + k], state is None)
        call(function, code, table, memory, lanes)
        for lane in range(lanes):
            row = start + lane
            for k in range(outputs):
                results[row * outputs + k] = given[k * stride + lane]
            for k in range(state_size if state is not None else 0):
                state[row * state_size + k] = status[k * stride + lane]
            fallbacks += int(status[lane]) & FELL_BACK != 0
    return fallbacks


def _put(row: Pointer, lane: Value, value: Value, alone: bool) -> None:
    """A lone row fills a whole vector, because loading a vector that was only partly written stalls the processor."""
    store(row, lane, value, WIDTH if alone else 0)
