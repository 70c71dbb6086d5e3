"""The twin: the integer program, run in this process with the very bits of the C."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fuzzyctl.engine import Stepper
from fuzzyctl.firmware.codes import Codes, Field
from fuzzyctl.firmware.fixed_point.bytecode import REGISTERS, assemble
from fuzzyctl.firmware.fixed_point.interpreter import run_sequences, step_function
from fuzzyctl.firmware.fixed_point.program import Body, Call, Function, IntegerProgram, parameter
from fuzzyctl.firmware.fixed_point.values import Slot
from fuzzyctl.model import Controller


class Twin:
    """Takes and gives codes. With `check_every_range`, it also tests the range claimed for each intermediate."""

    def __init__(self, program: IntegerProgram, check_every_range: bool = False) -> None:
        self.program = program
        self._code = assemble(program, check_every_range)

    @classmethod
    def of_function(cls, function: Function) -> Self:
        """The twin of one function, whose result is the only output."""
        inputs = [parameter(slot.name, slot.low, slot.high) for slot in function.parameters]
        code, output, nothing = Body(), Slot("result", 0, 0), Body().function("", "", ())
        code.assign(output, Call(function, [slot.value for slot in inputs]))
        step = code.function("step", "", ())
        return cls(IntegerProgram(inputs, [output], [Slot("applied", 0, 0)], (), (), nothing, step, nothing))

    def run(self, inputs: ArrayLike, track: ArrayLike = False, applied: ArrayLike = 0) -> tuple[Codes, Codes]:
        """The outputs and the status of one sequence of steps, (steps, inputs), after `init`.

        Where `track` is true the step is a call of `track` with that row of `applied`, and gives that row back.
        """
        codes = np.asarray(inputs, dtype=np.int64).reshape(-1, len(self.program.inputs))
        by_hand = np.broadcast_to(applied, (len(codes), len(self.program.outputs)))
        given = np.column_stack([codes, by_hand, np.broadcast_to(track, len(codes))])
        results = self._run(given[:, :, None])[:, :, 0]
        return results[:, :-1], results[:, -1]

    def first_steps(self, inputs: Codes) -> tuple[Codes, Codes]:
        """As `run`, but with `init` before every row."""
        results = self._run(inputs.T[None])[0]
        return results[:-1].T, results[-1]

    def _run(self, given: Codes) -> Codes:
        results = np.empty((len(given), len(self.program.outputs) + 1, given.shape[2]), np.int64)
        if not run_sequences(self._code, np.ascontiguousarray(given, np.int64), results):
            raise AssertionError("a value of the integer program left the range that was claimed for it")
        return results

    def stepper(self, controller: Controller, fields: Sequence[Field]) -> Stepper:
        """The twin for a closed loop, taking and giving values. `fields` are the inputs, then the outputs."""
        table = np.array([(field.scale, field.offset, field.invalid_code) for field in fields], dtype=float).ravel()
        rows = len(fields) + 1 + int(self._code[REGISTERS])
        return Stepper(controller, step_function().address, self._code, table, rows)
