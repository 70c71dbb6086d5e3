"""The Python side of templates/driver.c, which makes the calls of a compiled controller.

Each call is a *record* of 32-bit words. It says which functions to call, holds the inputs, and receives the answer.
"""

import ctypes
import time
import weakref
from collections.abc import Sequence
from enum import IntEnum, IntFlag
from typing import NamedTuple

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.firmware.targets.chips import Target, address_of

#: The words of a record, as in record.h. The codes are the inputs', then the outputs'.
CALLS, STATUS, CODES = range(3)
_IDLE_CHIPS = 64
#: The driver returns to Python about this often, in seconds, so that Ctrl-C works.
_SLICE = 0.1


class CallFlags(IntFlag):
    """The functions that a record asks for, as in record.h."""

    INIT = 1
    TRACK = 2
    STEP = 4


class Fault(IntEnum):
    """Why a chip has stopped, as in driver.h."""

    NONE = 0
    START = 1
    CRASH = 2
    HANG = 3
    STACK = 4
    STOPPED = 5


_FAULTS = {
    Fault.START: "could not start",
    Fault.CRASH: "crashed",
    Fault.HANG: "did not return from a call",
    Fault.STACK: "ran out of RAM for its stack",
    Fault.STOPPED: "was interrupted",
}
REPORT_IT = "Export it again if you edited the C; if not, please report this with the controller file."


class DriverLayout(NamedTuple):
    """The fields of `program_t` in driver.h that follow `fault`."""

    inputs: int
    outputs: int
    record_bytes: int
    state_bytes: int
    entry: int
    wait: int = 0
    step: int = 0
    mailbox: int = 0
    static_end: int = 0


def record_words(inputs: int, outputs: int) -> int:
    """The length of a record with this many `inputs` and `outputs`. It is even, which aligns the state behind it."""
    words = CODES + inputs + outputs
    return words + words % 2


class Driver:
    """A controller loaded on a target."""

    def __init__(self, target: Target, layout: DriverLayout, flash: bytes = b"", functions: Sequence[int] = ()) -> None:
        self.target = target
        self.layout = layout
        self._library = ctypes.CDLL(str(target.driver()))
        self._flash = np.frombuffer(flash, np.uint8)
        self._functions = np.array(functions, np.uintp)
        on_host = [self._flash.ctypes.data, len(flash), self._functions.ctypes.data]
        #: `program_t`, and the function that steps lanes through it.
        self.program = np.array([Fault.NONE, *layout, *on_host, *[0] * _IDLE_CHIPS], np.int64)
        self.step_lanes = address_of(self._library.step_lanes)
        closing = weakref.finalize(self, _close, self._library, self.program, self._functions)
        # At exit, a thread may still be using a chip.
        closing.atexit = False

    def check(self) -> None:
        """Raise an error if a chip has had a fault.

        Every later check does too, since the chips can no longer be trusted.
        """
        if fault := Fault(self.program[0]):
            raise FuzzyctlError(f"the controller {_FAULTS[fault]} on {self.target.name}", REPORT_IT)

    def stop(self) -> None:
        """Make every later step return at once. Any thread may call this."""
        self.program[0] = Fault.STOPPED

    def serve(self, records: np.ndarray) -> np.ndarray:
        """Make the calls of the `records`, and write the answers into them.

        Gives the time and the stack of each step.
        """
        costs = np.zeros((len(records), 2), np.int32)
        state = np.zeros(self.layout.state_bytes, np.uint8)
        done, count = 0, 64
        while done < len(records):
            part, began = records[done : done + count], time.perf_counter()
            self._library.run_records(
                self.program.ctypes, part.ctypes, ctypes.c_int64(len(part)), state.ctypes, costs[done:].ctypes
            )
            self.check()
            done += len(part)
            if time.perf_counter() - began < _SLICE / 2:
                count *= 2
        return costs


def _close(library: ctypes.CDLL, program: np.ndarray, functions: np.ndarray) -> None:
    """Free the emulated chips. That calls the emulator's `functions`, which are passed only to keep them alive."""
    library.close_chips(program.ctypes)
