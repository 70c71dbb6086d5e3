"""One practice episode after another in compiled code, under a controller whose numbers change as it runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fuzzyctl.engine import lower
from fuzzyctl.engine.jit import helper, subroutine
from fuzzyctl.engine.machine import call_prepare, set_parameter
from fuzzyctl.engine.program import Probe
from fuzzyctl.engine.stepper import Floats, call_step
from fuzzyctl.engine.vectors import WIDTH
from fuzzyctl.model import Address, Block, Controller, Status, value_at, with_values
from fuzzyctl.sim.experiment import Integers
from fuzzyctl.sim.loop import Loop
from fuzzyctl.sim.program import CAUSE, RUNNING, SEED, STARTING, act, restart, sense
from fuzzyctl.sim.randomness import episode_seeds, later_seed, random_bits, source_key
from fuzzyctl.sim.scenario import Scenario

_PRACTICE_STREAM = 71
_DIGITS = 5
_PIECE, _PIECE_IN_PYTHON = 20_000, 500
# The places in `Rig.counts`.
_SAMPLES, _EPISODES, _FAILURES, _FIRST_SEED = range(4)
_INVALID, _CHANCE = int(Status.INVALID), source_key("learning")


class Rig(NamedTuple):
    """What a learner's kernel is given: the plant's loop and the controller's program, on one lane."""

    loop_code: Integers
    loop_table: Floats
    rows: Floats
    inputs: Integers
    outputs: Integers
    step: int
    prepare: int
    code: Integers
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
        self._loop = loop = Loop(scenario, controller)
        stepper = program.stepper(program.values)
        counts = np.array([0, 0, 0, *episode_seeds(1, seed, _PRACTICE_STREAM)], np.int64)
        self.rig = Rig(
            *(loop.code, loop.table, loop.memory(), loop.inputs, loop.outputs),
            *(stepper.function, program.prepare_function, program.code, stepper.table, stepper.memory(1)),
            *(program.values.copy(), counts),
        )

    def run(self, learn: Callable[..., None], *arguments: Any, steps: int) -> None:
        """Call the kernel `learn(rig, *arguments, steps)`, in pieces short enough for Ctrl-C."""
        piece = _PIECE_IN_PYTHON if self._loop.calls_python else _PIECE
        for done in range(0, steps, piece):
            learn(self.rig, *arguments, min(piece, steps - done))
            self._loop.check()

    def load(self, values: Floats) -> None:
        self.rig.values[:] = values
        self.rig.table[:] = self.program.stepper(values).table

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


@subroutine
def sample(rig: Rig) -> bool:
    """Sense, infer and act. Gives whether this began a new episode."""
    rows, memory, counts = rig.rows, rig.memory, rig.counts
    fresh: bool = rows[RUNNING] == 0
    if fresh:
        rows[SEED], rows[STARTING] = later_seed(counts[_FIRST_SEED], counts[_EPISODES]), 1.0
        restart(rig.loop_code, rig.loop_table, rows, 1)
        counts[_EPISODES] += 1
        for place in range(len(memory)):
            memory[place] = 0.0
    sense(rig.loop_code, rig.loop_table, rows, 1)
    for k in range(len(rig.inputs)):
        memory[k * WIDTH] = rows[rig.inputs[k]]
    call_step(rig.step, rig.code, rig.table, memory, 1)
    for k in range(len(rig.outputs)):
        rows[rig.outputs[k]] = memory[(len(rig.inputs) + k) * WIDTH]
    act(rig.loop_code, rig.loop_table, rows, 1)
    counts[_SAMPLES] += 1
    counts[_FAILURES] += failed(rig)
    return fresh


@helper
def failed(rig: Rig) -> bool:
    """Whether the last sample ended its episode in failure."""
    return bool(rig.rows[CAUSE] != 0)


@helper
def was_lost(rig: Rig) -> bool:
    """Whether a reading of the last sample was lost, so that its probes mean nothing."""
    return int(rig.memory[(len(rig.inputs) + len(rig.outputs)) * WIDTH]) & _INVALID != 0


@subroutine
def reload(rig: Rig) -> None:
    for position in range(len(rig.values)):
        set_parameter(rig.table, position, rig.values[position])
    call_prepare(rig.prepare, rig.code, rig.table)


@helper
def chance(rig: Rig, channel: int) -> np.uint64:
    """Random bits, which depend only on the seed, the channel and the count of samples."""
    bits: np.uint64 = random_bits(rig.counts[_FIRST_SEED], _CHANCE + channel, rig.counts[_SAMPLES])
    return bits
