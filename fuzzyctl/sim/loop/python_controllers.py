"""A Python function as the controller: slower, but with the same sensors, limits and results."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.compiler import Routine
from fuzzyctl.engine import Stepper
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Controller, Signal, Status, Sum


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
    names = [signal if isinstance(signal, str) else signal.name for signal in outputs]
    # Only the names and ranges of this stand-in are read.
    interface = Controller(name, [Sum(output, {}) for output in names], inputs=inputs, outputs=outputs)
    first_output, status = len(inputs), len(inputs) + len(outputs)

    def step(rows: Floats, _: int) -> None:
        observations = rows[:first_output].T
        valid = np.flatnonzero(~np.isnan(observations).any(axis=1))
        rows[status] = Status.INVALID
        if len(valid):
            actions = np.asarray(function(observations[valid]), dtype=float)
            if actions.shape != (len(valid), len(outputs)) and (actions.shape, len(outputs)) != (valid.shape, 1):
                cause = f"'{name}' gave shape {actions.shape} for observations of shape {(len(valid), first_output)}"
                raise FuzzyctlError(cause, f"Return a row of {', '.join(names)} for each observation.")
            rows[first_output:status, valid] = actions.T
            rows[status, valid] = 0

    return Stepper(interface, Routine.in_python(step, status + 1), np.zeros(1))
