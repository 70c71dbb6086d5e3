"""A controller as a static map, on one row or on millions."""

import struct
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fuzzyctl.arrays import Floats
from fuzzyctl.compiler import thread_count
from fuzzyctl.engine.batches import Flags, as_rows, run_rows, warn_of_fallback
from fuzzyctl.engine.program import lower
from fuzzyctl.engine.quick_steps import QuickSteps
from fuzzyctl.formats import ControllerLike, open_controller
from fuzzyctl.model import Controller

_FLOAT = np.dtype(float)
_NO_FLAGS: Flags = np.empty(0, np.uint8)


class Evaluator:
    """Maps rows of inputs to rows of outputs, both in declared order.

    Rows are independent: for a controller with memory, each is a first step. A row that gives the
    fallback raises a `FallbackWarning`. `samples=101` defuzzifies as MATLAB does; the default is exact.

    Args:
        controller: A controller or fuzzy system, a file's path, or a built-in name.
        samples: Defuzzify on this many points of each output's range, in place of exact integration.
        threads: How many threads share a large batch. The default is one for each core.
    """

    def __init__(self, controller: ControllerLike, *, samples: int | None = None, threads: int | None = None) -> None:
        self.controller = open_controller(controller)
        self._settings = {"samples": samples, "threads": threads}
        self._threads = thread_count(threads)
        self._stepper = lower(self.controller, samples=samples).stepper()
        self._inputs, self._outputs = len(self.controller.inputs), len(self.controller.outputs)
        self._pack, self._row_shape = struct.Struct(f"{self._inputs}d").pack, (self._inputs,)
        self._quick = QuickSteps(self._stepper, keeps_state=False)

    def __reduce__(self) -> tuple[Any, ...]:
        # Machine code belongs to this process, so a copy must lower afresh.
        return rebuilt, (type(self), self.controller, self._settings)

    def __call__(self, rows: Any) -> Floats:
        """Compute the outputs: an array of (rows, outputs), or of (outputs,) for a single row.

        Args:
            rows: An array of (rows, inputs), or a single row. A dict or a data frame is matched to the inputs by name.
        """
        # One row goes in as bytes, which are quicker to make and to pass than an array.
        try:
            if type(rows) is not np.ndarray:
                row = self._pack(*rows) if type(rows) is list or type(rows) is tuple else None
            else:
                row = rows.tobytes() if rows.dtype is _FLOAT and rows.shape == self._row_shape else None
        except struct.error:
            row = None
        if row is not None:
            outputs = np.empty(self._outputs)
            if self._quick.run(row, outputs):
                warn_of_fallback(1, 1)
            return outputs
        rows = as_rows(rows, self.controller)
        outputs, fallbacks = self._run(rows, _NO_FLAGS)
        if fallbacks:
            warn_of_fallback(fallbacks, rows.size // self._inputs)
        return outputs

    def with_status(self, rows: ArrayLike) -> tuple[Floats, Flags]:
        """Compute the outputs and each row's `Status` flags. A fallback gives a flag here, and no warning.

        Args:
            rows: The inputs, in any form that calling the evaluator takes.
        """
        rows = as_rows(rows, self.controller)
        flags = np.empty(rows.shape[:-1], np.uint8)
        return self._run(rows, flags.reshape(-1))[0], flags

    def _run(self, rows: Floats, flags: Flags) -> tuple[Floats, int]:
        wanted = range(self._inputs, self._inputs + self._outputs)
        outputs, fallbacks = run_rows(self._stepper, rows.reshape(-1, self._inputs), wanted, flags, self._threads)
        return outputs.reshape(*rows.shape[:-1], self._outputs), fallbacks


def rebuilt(kind: Any, controller: Controller, settings: dict[str, Any]) -> Any:
    return kind(controller, **settings)
