"""One practice episode after another in compiled code, under a controller whose numbers change as it runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import WIDTH, branching, call, store
from fuzzyctl.engine import WORTH_COMPILING, Probe, lower
from fuzzyctl.learning.reinforcement.validation import Experience
from fuzzyctl.model import Address, Block, Controller, Status, value_at, with_values
from fuzzyctl.sim import (
    CAUSE,
    RUNNING,
    SEED,
    STARTING,
    EpisodeSplit,
    Halves,
    Loop,
    Scenario,
    act,
    later_seed,
    machine_for,
    random_bits,
    restart,
    sense,
    source_key,
)

_DIGITS = 5
"""The digits of a variable's range that a learned number keeps."""
_STEPS_AT_ONCE, _STEPS_AT_ONCE_IN_PYTHON = 20_000, 500
"""Compiled code cannot be interrupted, so it is never given more steps than this."""
# The indices into `PracticeLoop.counts`.
_SAMPLES, _EPISODES, _FAILURES, _FIRST_SEED = range(4)
_INVALID, _RANDOM_SOURCE = int(Status.INVALID), source_key("learning")


class PracticeLoop(NamedTuple):
    """The closed loop as a learner's kernel is given it: the plant and the controller, on one lane."""

    #: The routines that sense and act, and their rows.
    plant: Halves
    rows: Floats
    #: The address and the code of the controller's routine.
    step: int
    code: Integers
    #: The address, the code and the memory of the routine that prepares the table. The address is 0 if there is none.
    preparation: tuple[int, Integers, Floats]
    table: Floats
    #: The controller's rows, which hold its probes after a sample.
    memory: Floats
    #: The controller's open numbers. A change takes effect with `load_numbers`.
    numbers: Floats
    counts: Integers


class Practice:
    """Runs a learner's kernels in closed loop, on the training episodes.

    Args:
        scenario: The scenario to practise on.
        controller: The controller that learns.
        addresses: Where the numbers are that the learner may change.
        split: Gives the training episodes.
        extra_blocks: Further blocks, whose signals only the learner reads.
    """

    def __init__(
        self,
        scenario: Scenario,
        controller: Controller,
        addresses: Sequence[Address],
        split: EpisodeSplit,
        extra_blocks: Sequence[Block] = (),
    ) -> None:
        self._controller = controller
        extended = replace(controller, blocks=(*controller.blocks, *extra_blocks))
        self.program = program = lower(extended, addresses, probes=True)
        loop = Loop(scenario, controller)
        self._machine = machine_for(loop)
        self._steps_at_once = _STEPS_AT_ONCE_IN_PYTHON if loop.calls_python else _STEPS_AT_ONCE
        routine, prepare = program.routine_for(WORTH_COMPILING), program.preparation
        counts = np.array([0, 0, 0, *split.training_seeds(1)], np.int64)
        self.loop = PracticeLoop(
            *(self._machine.halves(1), self._machine.memory(), routine.function, routine.code),
            (prepare.function, prepare.code, prepare.memory(1)) if prepare else (0, counts, program.values),
            *(program.table(), routine.memory(1), program.values.copy(), counts),
        )
        #: Routines that a kernel calls by their addresses, and that must therefore outlive it.
        self.keep_alive: list[object] = []

    def run(self, learn: Callable[..., None], *arguments: Any, steps: int) -> None:
        """Call the kernel `learn` as learn(loop, *`arguments`, `steps`), in pieces that are short enough for Ctrl-C."""
        for done in range(0, steps, self._steps_at_once):
            learn(self.loop, *arguments, min(self._steps_at_once, steps - done))
            self._machine.check()

    def load(self, numbers: Floats) -> None:
        """Let the controller go on with these `numbers`."""
        self.loop.numbers[:] = numbers
        self.loop.table[:] = self.program.table(numbers)

    @property
    def experience(self) -> Experience:
        """The samples, the episodes and the failures so far."""
        return Experience(*self.loop.counts[[_SAMPLES, _EPISODES, _FAILURES]].tolist())

    def offsets(self, probes: Sequence[Probe]) -> Integers:
        """Where these `probes` are in the loop's memory."""
        return np.array([self.program.probes[probe] * WIDTH for probe in probes], np.int64)

    def controller_for(self, numbers: Floats) -> Controller:
        """The controller with these `numbers`, rounded so that the file is readable. Unchanged ones stay exact."""
        changed = {}
        for address, start, number in zip(self.program.addresses, self.program.values, numbers, strict=True):
            digits = 0
            if "terms" in address:
                low, high = (value_at(self._controller, (*address[:4], "range", end)) for end in (0, 1))
                digits = _DIGITS - math.ceil(math.log10(high - low))
            if round(number - start, digits):
                changed[address] = round(number, digits)
        return with_values(self._controller, changed)


@branching
def take_sample(loop: Any) -> bool:
    """Advance the `loop`: infer, act, and sense the result. Returns whether this began a new episode."""
    plant, rows, memory, counts = loop.plant, loop.rows, loop.memory, loop.counts
    is_first: bool = rows[RUNNING] == 0
    if is_first:
        rows[SEED], rows[STARTING] = later_seed(counts[_FIRST_SEED], counts[_EPISODES]), 1.0
        restart(plant, rows.start, 1)
        sense(plant, rows.start, 1)
        counts[_EPISODES] += 1
        memory.fill(0.0)
    for k in range(len(plant.inputs)):
        store(memory.start, k * WIDTH, rows[plant.inputs[k]])
    call(loop.step, loop.code.start, loop.table.start, memory.start, 1)
    for k in range(len(plant.outputs)):
        rows[plant.outputs[k]] = memory[(len(plant.inputs) + k) * WIDTH]
    act(plant, rows.start, 1)
    sense(plant, rows.start, 1)
    counts[_SAMPLES] += 1
    counts[_FAILURES] += failed(loop)
    return is_first


@branching
def failed(loop: PracticeLoop) -> bool:
    """Whether the `loop`'s last sample ended its episode in failure."""
    return bool(loop.rows[CAUSE] != 0)


@branching
def reading_was_lost(loop: PracticeLoop) -> bool:
    """Whether a reading of the `loop`'s last sample was lost, so that its probes mean nothing."""
    return int(loop.memory[(len(loop.plant.inputs) + len(loop.plant.outputs)) * WIDTH]) & _INVALID != 0


@branching
def load_numbers(loop: Any) -> None:
    """Copy the `loop`'s numbers into the table that its controller reads."""
    for k in range(len(loop.numbers)):
        loop.table[k] = loop.numbers[k]
    function, code, memory = loop.preparation
    if function:
        call(function, code.start, loop.table.start, memory.start, 1)


@branching
def random_draw(loop: PracticeLoop, channel: int) -> int:
    """Random bits, which depend only on the `loop`'s seed, its count of samples, and the `channel`."""
    bits: int = random_bits(loop.counts[_FIRST_SEED], _RANDOM_SOURCE + channel, loop.counts[_SAMPLES])
    return bits
