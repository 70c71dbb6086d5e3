"""One practice episode after another in compiled code, under a controller whose numbers change as it runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import WIDTH, branching, call, store
from fuzzyctl.engine import WORTH_COMPILING, Probe, lower
from fuzzyctl.model import Address, Block, Controller, Status, value_at, with_values
from fuzzyctl.sim import (
    CAUSE,
    RUNNING,
    SEED,
    STARTING,
    Halves,
    Loop,
    Scenario,
    act,
    episode_seeds,
    later_seed,
    machine_for,
    random_bits,
    restart,
    sense,
    source_key,
)

_PRACTICE_STREAM = 71
_DIGITS = 5
_PIECE, _PIECE_IN_PYTHON = 20_000, 500
# The places in `Rig.counts`.
_SAMPLES, _EPISODES, _FAILURES, _FIRST_SEED = range(4)
_INVALID, _CHANCE = int(Status.INVALID), source_key("learning")


class Rig(NamedTuple):
    """What a learner's kernel is given: the plant's loop and the controller's program, on one lane."""

    loop: Halves
    rows: Floats
    #: The address and the code of the controller's routine.
    step: int
    code: Integers
    #: The same for its preparation, with memory. The address is 0 if it needs none.
    preparation: tuple[int, Integers, Floats]
    table: Floats
    #: The controller's rows, which hold its probes after a sample.
    memory: Floats
    #: The controller's open numbers. A change takes effect with `reload`.
    values: Floats
    counts: Integers


class Practice:
    """A rig for the numbers at these addresses. The `watchers` are further blocks, which only a learner reads."""

    def __init__(
        self,
        scenario: Scenario,
        controller: Controller,
        addresses: Sequence[Address],
        seed: int,
        watchers: Sequence[Block] = (),
    ) -> None:
        self._controller = controller
        self.program = program = lower(
            replace(controller, blocks=(*controller.blocks, *watchers)), addresses, probes=True
        )
        loop = Loop(scenario, controller)
        self._machine, self._piece = machine_for(loop), _PIECE_IN_PYTHON if loop.calls_python else _PIECE
        routine, prepare = program.routine_for(WORTH_COMPILING), program.preparation
        counts = np.array([0, 0, 0, *episode_seeds(1, seed, _PRACTICE_STREAM)], np.int64)
        self.rig = Rig(
            *(self._machine.halves(1), self._machine.memory(), routine.function, routine.code),
            (prepare.function, prepare.code, prepare.memory(1)) if prepare else (0, counts, program.values),
            *(program.table(), routine.memory(1), program.values.copy(), counts),
        )

    def run(self, learn: Callable[..., None], *arguments: Any, steps: int) -> None:
        """Call the kernel `learn(rig, *arguments, steps)`, in pieces short enough for Ctrl-C."""
        for done in range(0, steps, self._piece):
            learn(self.rig, *arguments, min(self._piece, steps - done))
            self._machine.check()

    def load(self, values: Floats) -> None:
        self.rig.values[:] = values
        self.rig.table[:] = self.program.table(values)

    @property
    def experience(self) -> tuple[int, int]:
        """The samples and the failed episodes so far."""
        return int(self.rig.counts[_SAMPLES]), int(self.rig.counts[_FAILURES])

    def places(self, probes: Sequence[Probe]) -> Integers:
        """Where these probes are in the rig's memory."""
        return np.array([self.program.probes[probe] * WIDTH for probe in probes], np.int64)

    def controller_for(self, values: Floats) -> Controller:
        """Changes are rounded for the file's sake, and numbers that did not change stay exactly as they were."""
        changed = {}
        for address, start, value in zip(self.program.addresses, self.program.values, values, strict=True):
            digits = 0
            if "terms" in address:
                low, high = (value_at(self._controller, (*address[:4], "range", end)) for end in (0, 1))
                digits = _DIGITS - math.ceil(math.log10(high - low))
            if round(value - start, digits):
                changed[address] = round(value, digits)
        return with_values(self._controller, changed)


@branching
def sample(rig: Any) -> bool:
    """Infer, act, and sense the result. Gives whether this began a new episode."""
    loop, rows, memory, counts = rig.loop, rig.rows, rig.memory, rig.counts
    fresh: bool = rows[RUNNING] == 0
    if fresh:
        rows[SEED], rows[STARTING] = later_seed(counts[_FIRST_SEED], counts[_EPISODES]), 1.0
        restart(loop, rows.start, 1)
        sense(loop, rows.start, 1)
        counts[_EPISODES] += 1
        memory.fill(0.0)
    for k in range(len(rig.loop.inputs)):
        store(memory.start, k * WIDTH, rows[loop.inputs[k]])
    call(rig.step, rig.code.start, rig.table.start, memory.start, 1)
    for k in range(len(rig.loop.outputs)):
        rows[loop.outputs[k]] = memory[(len(rig.loop.inputs) + k) * WIDTH]
    act(loop, rows.start, 1)
    sense(loop, rows.start, 1)
    counts[_SAMPLES] += 1
    counts[_FAILURES] += failed(rig)
    return fresh


@branching
def failed(rig: Rig) -> bool:
    """Whether the last sample ended its episode in failure."""
    return bool(rig.rows[CAUSE] != 0)


@branching
def was_lost(rig: Rig) -> bool:
    """Whether a reading of the last sample was lost, so that its probes mean nothing."""
    return int(rig.memory[(len(rig.loop.inputs) + len(rig.loop.outputs)) * WIDTH]) & _INVALID != 0


@branching
def reload(rig: Any) -> None:
    """Let the `rig`'s controller use its values."""
    for position in range(len(rig.values)):
        rig.table[position] = rig.values[position]
    function, code, memory = rig.preparation
    if function:
        call(function, code.start, rig.table.start, memory.start, 1)


@branching
def chance(rig: Rig, channel: int) -> int:
    """Random bits, which depend only on the seed, the channel and the count of samples."""
    bits: int = random_bits(rig.counts[_FIRST_SEED], _CHANCE + channel, rig.counts[_SAMPLES])
    return bits
