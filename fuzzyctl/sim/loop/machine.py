"""A loop as machine code.

The two halves of a sample are kernels of their own, so that anything can sit between them: a Gymnasium agent, a
learner, compiled C or an emulated chip. A traced controller can also be fused with them into one loop over whole
episodes.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import (
    FLOATS,
    INTEGERS,
    WIDTH,
    Array,
    Kernel,
    Pointer,
    Value,
    address,
    address_of,
    aligned_zeros,
    any_lane,
    branching,
    call,
    count_up,
    kernel,
    load,
    register_lanes,
    repeat,
    select,
    store,
)
from fuzzyctl.engine import Program
from fuzzyctl.sim.loop.dynamics import FunctionDynamics
from fuzzyctl.sim.loop.integration import TRIAL_LANES, choose_substeps, substeps_within, trial_commands
from fuzzyctl.sim.loop.loop import Loop
from fuzzyctl.sim.loop.profiles import restarter
from fuzzyctl.sim.loop.rows import CAUSE, FALLBACKS, LANES, RUNNING, SEED, STARTING, Lanes
from fuzzyctl.sim.plants.plant import Plant

T = TypeVar("T")

_TRIAL_SAMPLES = 400
_KEPT_MACHINES, _KEPT_FUSED = 32, 16
_HALF = (INTEGERS, FLOATS, int, int)
"""half(constants, memory, lanes, substeps)"""


class Halves(NamedTuple):
    """What a kernel needs to run a loop, one half of a sample at a time. It takes the loop's `memory()`."""

    #: The address of the code that `sense` calls.
    sense_function: int
    #: The address of its constants.
    sense_constants: int
    #: The address of the code that `act` calls.
    act_function: int
    #: The address of its constants.
    act_constants: int
    #: The address of the code that `restart` calls.
    restart_function: int
    #: The address of the table from which it draws an episode's start.
    starts: int
    #: A Python routine to call after a restart, or 0.
    on_restart: int
    #: The integration steps in one sample.
    substeps: int
    #: The row of each input of the controller.
    inputs: Integers
    #: The row of each output of the controller.
    outputs: Integers


@branching
def restart(loop: Halves, memory: Pointer, lanes: Value) -> None:
    """Start the episode `SEED` in those of a `loop`'s `lanes` in `memory` where `STARTING` is 1. Others go on."""
    call(loop.restart_function, loop.starts, memory, lanes)
    if loop.on_restart:
        call(loop.on_restart, 0, 0, memory, LANES)


def sense(loop: Halves, memory: Pointer, lanes: Value) -> None:
    """Judge and measure this many `lanes` of a `loop` in `memory`. Call it once after an `act`, a `restart` or both."""
    call(loop.sense_function, loop.sense_constants, memory, lanes, loop.substeps)


def act(loop: Halves, memory: Pointer, lanes: Value) -> None:
    """Apply the commands in this many `lanes` of a `loop` in `memory`, for one sample."""
    call(loop.act_function, loop.act_constants, memory, lanes, loop.substeps)


def width_for(lanes: int) -> int:
    """How many episodes one pass of the code should take, if there are this many `lanes`.

    A sample is one long chain of dependent operations. Two registers side by side keep the processor busy meanwhile.
    """
    return 1 if lanes == 1 else WIDTH if lanes <= WIDTH else max(WIDTH, 2 * register_lanes())


_machines: dict[Any, "Machine"] = {}


def machine_for(loop: Loop) -> "Machine":
    """The machine code of a `loop`. Equal loops share it, so that a scenario is traced once."""
    if loop.calls_python:
        return Machine(loop)
    scenario = loop.scenario
    settings = {key: value for key, value in scenario.settings if key not in ("plant", "tuning", "learning")}
    signals = repr((settings, scenario.settings.plant.integration_step, list(scenario.plant.signals.values())))
    functions = [(role, function.traced) for role, function in loop.dynamics.functions.items()]
    stated = getattr(scenario.plant, "integration_step", None), scenario.plant.measurable
    key = (signals, *functions, stated, loop.input_names, loop.output_names, tuple(loop.inner), *loop.metrics)
    return _remembered(_machines, key, _KEPT_MACHINES, lambda: Machine(loop))


def _remembered(kept: dict[Any, T], key: Any, most: int, make: Callable[[], T]) -> T:
    """The value for a key, among the most recently used ones."""
    value = kept[key] = kept.pop(key, None) or make()
    for old in list(kept)[:-most]:
        kept.pop(old, None)
    return value


class Machine:
    """The kernels of a `loop`, each compiled when it is first needed."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._kernels: dict[tuple[str, int], Kernel] = {}
        self._fused: dict[Any, Kernel] = {}
        #: How many samples it has been asked to run, counted over all episodes.
        self.samples = 0
        # Routines work in memory after the rows.
        self._size = loop.layout.size + LANES + max([0, *(f.work_size for f in loop.dynamics.functions.values())])
        with loop.scenario.document.at():
            self.substeps = self._settle_substeps()

    @property
    def integration_step(self) -> float | None:
        """In seconds, as stated or chosen; None for a plant that needs no integration."""
        return self._loop.scenario.sample_time / self.substeps if self.substeps else None

    def memory(self) -> Floats:
        """Rows for up to `LANES` episodes, none of them running yet."""
        return aligned_zeros(self._size)

    def check(self) -> None:
        """Call it after compiled code has run: it raises what a plant in Python raised."""
        for routine in self._routines:
            routine.check()

    @cached_property
    def _routines(self) -> list[Any]:
        return self._loop.dynamics.routines

    def halves(self, width: int | None, substeps: int | None = None) -> Halves:
        """The loop in passes of this `width`, with its own or other `substeps`. Without a width it only restarts."""
        loop, on_restart = self._loop, self._loop.dynamics.on_restart
        words: list[Any] = [0] * 4
        if width:
            kernels = self._half("sense", width), self._half("act", width)
            words = [word for half in kernels for word in (half.address, address_of(half.constants))]
        words += [restarter().address, address_of(loop.profiles.starts), on_restart.function if on_restart else 0]
        return Halves._make([*words, substeps or self.substeps, loop.inputs, loop.outputs])

    def _lanes(self, memory: Pointer, first: Value, width: int) -> Lanes:
        return Lanes(self._loop.layout, memory[first:], width, memory[self._loop.layout.size :])

    def _half(self, name: str, width: int) -> Kernel:
        loop = self._loop

        def one_pass(lanes: Lanes, substeps: Value) -> None:
            if name == "sense":
                loop.sense(lanes)
            elif name == "act":
                loop.act(lanes, substeps)
            else:
                assert isinstance(loop.dynamics, FunctionDynamics)
                loop.dynamics.write(lanes, loop.scenario.plant.states, loop.dynamics.integrate(lanes, substeps))

        def run(_: Pointer, memory: Pointer, count: Value, substeps: Value) -> None:
            count_up(0, count, width, lambda first: one_pass(self._lanes(memory, first, width), substeps))
            if name == "act" and loop.dynamics.on_act:
                call(address(loop.dynamics.on_act.function), 0, 0, memory, LANES)

        if (name, width) not in self._kernels:
            self._kernels[name, width] = Kernel(run, _HALF, with_constants=True)
        return self._kernels[name, width]

    def fused(self, program: Program, width: int) -> Kernel:
        """Whole episodes under a `program`, as `run(constants, memory, lanes, table, own)`, in passes of this `width`.

        It starts after a restart. `table` has the controller's parameters, and `own` is zeroed memory for its rows.
        """
        loop, function = self._loop, program.in_loop
        first_output = len(loop.inputs)
        status_row, inner = first_output + len(loop.outputs), list(loop.inner.values())

        def control(lanes: Lanes, table: Pointer, own: Pointer, work: Pointer) -> None:
            given = [lanes[row] for row in loop.inputs.tolist()]
            given += [load(own, row * LANES, width) for row in range(first_output, function.inputs)]
            if loop.is_tracked:
                given[first_output:status_row] = [lanes[loop.by_hand[name]] for name in loop.output_names]
            for row, value in zip(program.targets, function.inline(given, table, work, width), strict=True):
                if row < status_row:
                    lanes[int(loop.outputs[row - first_output])] = value
                elif row == status_row:
                    lanes[FALLBACKS] += select(value, lanes[RUNNING], 0.0)
                elif row < program.memory_end:
                    store(own, row * LANES, value, width)
                elif inner:
                    lanes[inner[row - program.memory_end]] = value

        def episodes(memory: Pointer, first: Value, table: Pointer, own: Pointer) -> None:
            lanes = self._lanes(memory, first, width)
            # Read before the loop, so that whatever depends only on them is computed once for each episode.
            for row in loop.layout.fixed:
                lanes[row]

            def still_running(_: None) -> Value:
                loop.sense(lanes)
                return any_lane(lanes[RUNNING] > 0.0)

            def one_sample(_: None) -> None:
                lanes.forget()
                control(lanes, table, own[first:], own[program.memory_end * LANES :])
                lanes.forget()
                loop.act(lanes, self.substeps if self.substeps < 2 else address(self.substeps))

            repeat(still_running, one_sample, None)

        def run(_: Pointer, memory: Pointer, count: Value, table: Pointer, own: Pointer) -> None:
            count_up(0, count, width, lambda first: episodes(memory, first, table, own))

        def make() -> Kernel:
            return Kernel(run, (INTEGERS, FLOATS, int, FLOATS, FLOATS), with_constants=True)

        return _remembered(self._fused, (function, program.targets, width), _KEPT_FUSED, make)

    def _settle_substeps(self) -> int:
        loop, scenario, plant = self._loop, self._loop.scenario, self._loop.scenario.plant
        if not isinstance(plant, Plant) or not plant.derivative:
            return 0
        if stated := scenario.settings.plant.integration_step or plant.integration_step:
            return substeps_within(stated, scenario.sample_time)
        driven = [action for action in plant.actions if action.name in loop.output_names]
        ranges = [scenario.actuators[one.name].limits or (one.initial - 1, one.initial + 1) for one in driven]
        rows = np.array([loop.signals[f"{action.name}.command"] for action in driven], np.int64)
        commands = trial_commands(ranges, _TRIAL_SAMPLES // 10 if loop.calls_python else _TRIAL_SAMPLES)
        integrator = self._half("integrate", TRIAL_LANES)

        def trial(substeps: int) -> tuple[Floats, Floats]:
            states = np.empty((4, len(plant.states), len(commands), TRIAL_LANES))
            survived = np.empty(states.shape[2:])
            halves = self.halves(TRIAL_LANES, 2 * substeps)._replace(outputs=rows)
            integrate = integrator.address, address_of(integrator.constants)
            _trial(halves, integrate, self.memory(), loop.signals[plant.states[0].name], commands, states, survived)
            self.check()
            return states[:3], survived

        return choose_substeps(trial)


@kernel
def _trial(
    loop: Halves, integrate: Any, memory: Any, first_state: int, commands: Any, states: Any, survived: Any
) -> None:
    """Run open loop. Keep the states before each sample, after each of two ways to integrate it, and after it."""
    rows = memory.start
    for sample in range(len(commands)):
        for lane in range(TRIAL_LANES):
            if rows[RUNNING + lane] == 0:
                rows[SEED + lane], rows[STARTING + lane] = sample * TRIAL_LANES + lane, 1.0
        restart(loop, rows, TRIAL_LANES)
        # The lanes that go on are sensed twice. That spoils only their cost, which is of no interest here.
        sense(loop, rows, TRIAL_LANES)
        for k in range(len(loop.outputs)):
            store(rows, loop.outputs[k], load(commands[sample, k].start, 0))
        _copy_states(rows[first_state:], states[0], sample, False)
        act(loop, rows, TRIAL_LANES)
        _copy_states(rows[first_state:], states[3], sample, False)
        for way in (1, 2):
            _copy_states(rows[first_state:], states[0], sample, True)
            call(integrate[0], integrate[1], rows, TRIAL_LANES, loop.substeps * way >> 1)
            _copy_states(rows[first_state:], states[way], sample, False)
        _copy_states(rows[first_state:], states[3], sample, True)
        sense(loop, rows, TRIAL_LANES)
        store(survived[sample].start, 0, load(rows, CAUSE) == 0.0)


@branching
def _copy_states(rows: Pointer, kept: Array, sample: Value, restore: bool) -> None:
    for state in range(len(kept)):
        ends = rows[state * LANES :], kept[state, sample].start
        store(ends[not restore], 0, load(ends[restore], 0))
