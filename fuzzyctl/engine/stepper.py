"""The one contract by which anything runs a controller: the engine, the integer twin, C or a chip."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fuzzyctl.arrays import Floats
from fuzzyctl.compiler import Routine
from fuzzyctl.model import Controller

if TYPE_CHECKING:
    from fuzzyctl.engine.program import Program


@dataclass(frozen=True, eq=False)
class Stepper:
    """A routine that advances a group of lanes, which share one controller, by one sample.

    Its rows are the inputs in declared order, the outputs, the status, and then its own. Memory that is all zeros
    is a fresh start. The routine only reads its table, so threads can share a stepper.
    """

    #: The controller, which names the inputs and outputs.
    controller: Controller
    #: The code of one step.
    routine: Routine
    #: The controller's parameters, and what has been derived from them.
    table: Floats
    #: Whether a step takes microseconds, as on an emulator, so that jobs must be small for Ctrl-C and progress.
    slow: bool = False
    #: The traced controller behind the routine, if the floating-point engine made it.
    program: "Program | None" = None
    #: Whether the routine tracks the values in the outputs' rows, in each lane whose status is negative before it.
    tracks: bool = False

    @property
    def status_row(self) -> int:
        """The row that holds the `Status` flags after a step."""
        return len(self.controller.inputs) + len(self.controller.outputs)

    def routine_for(self, steps: int) -> Routine:
        """The routine to use for this many more `steps`, counted over all lanes. Each takes the same memory."""
        return self.program.routine_for(steps) if self.program else self.routine

    def size(self, lanes: int) -> int:
        """The floats of memory for this many `lanes`."""
        return self.routine.size(lanes)

    def memory(self, lanes: int) -> Floats:
        """Fresh memory for this many `lanes`."""
        return self.routine.memory(lanes)

    def view(self, memory: Floats, lanes: int) -> Floats:
        """The `memory` of this many `lanes` as [row, lane]."""
        return self.routine.view(memory, lanes)

    def step(self, memory: Floats, lanes: int) -> None:
        """Advance the `memory` of this many `lanes` by one sample."""
        self.routine_for(lanes).run(self.table, memory, lanes)
