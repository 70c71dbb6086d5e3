"""The closed loop at work: any number of steppers on the same episodes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fuzzyctl.arrays import Floats, Integers, Mask
from fuzzyctl.compiler import (
    WIDTH,
    Pointer,
    Value,
    address_of,
    aligned_zeros,
    any_lane,
    branching,
    call,
    convert,
    in_parallel,
    kernel,
    load,
    local,
    padded,
    select,
    store,
    thread_count,
)
from fuzzyctl.engine import FELL_BACK, Probe, Stepper
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Controller
from fuzzyctl.sim.loop.loop import Loop
from fuzzyctl.sim.loop.machine import Halves, act, machine_for, restart, sense, width_for
from fuzzyctl.sim.loop.rows import CAUSE, COST, FALLBACKS, LANES, RUNNING, SEED, STARTING, TIME
from fuzzyctl.sim.scenarios.inner_signals import inner_signals
from fuzzyctl.sim.scenarios.scenario import ScenarioLike, load_scenario

Progress = Callable[[float, str], None]

# Integration steps in a job: enough to be worth a thread, and few enough for Ctrl-C.
_SMALLEST_JOB, _LARGEST_JOB = 40_000, 2_000_000
_WORTH_FUSING = 200_000
"""After this many samples, counted over all episodes, a controller is compiled into the loop."""
_MOST_FUSED = 3_000
"""The most instructions of a controller for that."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """How episodes went. Each array is (steppers, episodes)."""

    #: The episode's cost.
    cost: Floats
    #: When the episode ended, in seconds.
    time: Floats
    #: 0, or why it failed as an index of `causes`.
    cause: Integers
    #: The samples in which the controller gave its fallback.
    fallbacks: Integers
    #: NaN for an episode that failed.
    metrics: dict[str, Floats]
    #: The words for each cause of failure.
    causes: tuple[str, ...]

    @property
    def failed(self) -> Mask:
        return np.asarray(self.cause != 0)


class _Recording(NamedTuple):
    """Where to keep the signals of the first episodes."""

    #: (samples, signals, episodes).
    values: Floats
    rows: Integers
    #: The signals from this one on are actions, which hold from a sample on and so are known only after it.
    first_held: int


_NO_RECORDING = _Recording(np.empty((0, 0, 0)), np.empty(0, np.int64), 0)


class Experiment:
    """A `scenario` wired to a `controller`'s inputs and outputs, ready to score any stepper that has the same.

    Only the `metrics` named are computed, and of the signals inside the controller only those that they, the cost
    or `record` name. It pickles, the user's plant included, and threads may share it.
    """

    def __init__(
        self, scenario: ScenarioLike, controller: Controller, metrics: Sequence[str] = (), record: Sequence[str] = ()
    ) -> None:
        self.scenario, self.controller = load_scenario(scenario), controller
        self.loop = Loop(self.scenario, controller, metrics, record)
        known = inner_signals(controller) if self.loop.inner else {}
        self._watched: tuple[Probe, ...] = tuple(known.get(name, ("missing", name)) for name in self.loop.inner)
        self._lacking = [name for name in self.loop.inner if name not in known]
        self.machine = machine_for(self.loop)
        self._results = np.array([COST, TIME, CAUSE, FALLBACKS, *self.loop.metrics.values()], np.int64)
        self._spare_memory: list[Floats] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return Experiment, (self.scenario, self.controller, tuple(self.loop.metrics), tuple(self.loop.inner))

    def unseen(self, stepper: Stepper) -> list[str]:
        """The inner signals that a `stepper` does not give: all of them, unless the floating-point engine runs it."""
        return self._lacking if stepper.program else list(self.loop.inner)

    def run(
        self,
        steppers: Sequence[Stepper],
        seeds: ArrayLike,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> Outcome:
        """Every one of the `steppers` meets every episode, whose `seeds` come from `episode_seeds`.

        `threads` limits the threads that share the work, and `progress` is told the share that is done.
        """
        return self._run(steppers, seeds, threads, progress, _NO_RECORDING)

    def record(
        self,
        stepper: Stepper,
        seeds: ArrayLike,
        traces: int,
        threads: int | None = None,
        progress: Progress | None = None,
    ) -> tuple[Outcome, dict[str, Floats]]:
        """As `run` for one `stepper`, with the same `seeds`, `threads` and `progress`.

        It also gives every signal of the first `traces` episodes, as (traces, samples + 1), with NaN after the end.
        An action or an inner signal is what holds from that sample on.
        """
        signals = self.loop.signals
        held = dict.fromkeys(filter(self.scenario.is_held, signals))
        names = [*(name for name in signals if name not in held), *held]
        values = np.empty((self.scenario.steps + 1, len(names), traces))
        values[:, :, len(np.ravel(seeds)) :] = math.nan
        recording = _Recording(values, np.array([signals[name] for name in names], np.int64), len(names) - len(held))
        outcome = self._run([stepper], seeds, threads, progress, recording)
        by_name = dict(zip(names, values.transpose(1, 2, 0), strict=True))
        return outcome, {name: by_name[name] for name in signals}

    def _run(
        self,
        steppers: Sequence[Stepper],
        seeds: ArrayLike,
        threads: int | None,
        progress: Progress | None,
        recording: _Recording,
    ) -> Outcome:
        loop, machine, episodes = self.loop, self.machine, np.ascontiguousarray(seeds, dtype=float)
        if not len(steppers) or episodes.ndim != 1 or not len(episodes):
            raise ValueError("an experiment needs at least one stepper, and a list of at least one seed")
        self._check_signals(steppers)
        results = np.empty((len(self._results), len(steppers), len(episodes)))
        lanes, groups_each = min(len(episodes), LANES), math.ceil(len(episodes) / LANES)
        width, groups = width_for(lanes), len(steppers) * groups_each
        controls, own_size, kept = self._controls(steppers, len(episodes), recording.values.shape[2], width)
        halves = machine.halves(width if controls[:, _STEP].any() else None)
        in_python = loop.calls_python or any(stepper.routine.calls_python for stepper in steppers)
        threads = min(thread_count(threads), 1) if in_python else thread_count(threads)
        slow = in_python or any(stepper.slow for stepper in steppers)
        size = 1 if slow else _job_size(groups, lanes * self.scenario.steps * max(machine.substeps, 1), threads)
        finished: list[int] = []

        def job(first: int) -> None:
            last = min(first + size, groups)
            try:
                memory = self._spare_memory.pop()
            except IndexError:
                memory = machine.memory()
            arrays = memory, aligned_zeros(own_size), controls, episodes, self._results, results
            _run_groups(halves, recording, first, last, *arrays)
            self._spare_memory.append(memory)
            machine.check()
            for stepper in steppers[first // groups_each : (last - 1) // groups_each + 1]:
                stepper.routine.check()
            finished.append(last - first)
            if progress:
                progress(min(len(finished) * size / groups, 1.0), "")

        in_parallel(job, range(0, groups, size), threads)
        del kept
        cost, time, cause, fallbacks, *_ = results
        results[4:, cause != 0] = math.nan
        metrics = dict(zip(loop.metrics, results[4:], strict=True))
        for position, stepper in enumerate(steppers if loop.inner else ()):
            for name in metrics:
                if name.rpartition(".")[0] in self.unseen(stepper):
                    metrics[name][position] = math.nan
        return Outcome(cost, time, cause.astype(np.int64), fallbacks.astype(np.int64), metrics, loop.causes)

    def _check_signals(self, steppers: Sequence[Stepper]) -> None:
        ours = self.controller.input_names, self.controller.output_names
        for theirs in {id(stepper.controller): stepper.controller for stepper in steppers}.values():
            if (theirs.input_names, theirs.output_names) != ours:
                raise ValueError(f"the stepper of '{theirs.name}' has other signals than '{self.controller.name}'")

    def _controls(
        self, steppers: Sequence[Stepper], episodes: int, traces: int, width: int
    ) -> tuple[Integers, int, list[object]]:
        """How to run each stepper, the floats of memory that any of them needs, and the code to keep meanwhile."""
        sharing: dict[object, list[int]] = {}
        for position, stepper in enumerate(steppers):
            sharing.setdefault(stepper.program or stepper, []).append(position)
        controls, size, kept = np.zeros((len(steppers), _CONTROL_WORDS), np.int64), 0, list[object]()
        controls[:, _TABLE] = [address_of(stepper.table) for stepper in steppers]
        for positions in sharing.values():
            stepper, program = steppers[positions[0]], steppers[positions[0]].program
            if self.loop.is_tracked and (program or stepper.tracks):
                controls[positions, _BY_HAND] = next(iter(self.loop.by_hand.values()))
            elif self.loop.is_tracked and stepper.controller.has_memory:
                cause = f"this form of '{stepper.controller.name}' cannot track while the operator is in manual"
                fix = "Run the controller itself, or leave out the event with `manual`."
                document = self.scenario.document
                raise FuzzyctlError(cause, fix, file=document.path, line=document.line("events"))
            if program and (self._watched or self.loop.is_tracked):
                program = program.variant(self._watched, self.loop.is_tracked)
                first_row = next(iter(self.loop.inner.values()), 0)
                controls[positions, _INNER : _INNER + 3] = len(self._watched), program.memory_end, first_row
            fuses = program and len(program.function.instructions) <= _MOST_FUSED and not self.loop.calls_python
            fuses = fuses and episodes > LANES * math.ceil(traces / LANES)
            samples = len(positions) * episodes * self.scenario.steps
            self.machine.samples += samples
            if program and min(program.note_steps(samples), self.machine.samples) >= _WORTH_FUSING and fuses:
                kept.append(fused := self.machine.fused(program, width))
                controls[positions, _FUSED : _FUSED + 2] = fused.address, address_of(fused.constants)
                size = max(size, program.memory_end * LANES + program.function.work_size(width))
                if not traces:
                    continue
            routine = program.routine_for(0) if program else stepper.routine
            controls[positions, _STEP : _STEP + 2] = routine.function, address_of(routine.code)
            own_size = padded(routine.size(min(episodes, LANES)))
            if self.loop.is_tracked and stepper.tracks:
                controls[positions, _COPY], own_size = own_size, 2 * own_size
            size = max(size, own_size)
        return controls, size, kept


# How to run a stepper: its table, its routine and that routine's code, the fused loop and its constants, and the
# count of inner signals with their first row in its memory and in the loop's. Last, the first row of the operator's
# commands, if it tracks them, and for firmware where a copy of its memory goes.
_TABLE, _STEP, _FUSED, _INNER, _BY_HAND, _COPY, _CONTROL_WORDS = 0, 1, 3, 5, 8, 9, 10


def _job_size(groups: int, steps_in_group: int, threads: int) -> int:
    """In groups. Several jobs for each thread even out episodes that end early."""
    steps = min(max(groups * steps_in_group // (8 * threads), _SMALLEST_JOB), _LARGEST_JOB)
    return max(1, steps // steps_in_group)


@kernel
def _run_groups(
    loop: Halves,
    recording: _Recording,
    first_group: int,
    last_group: int,
    memory: Any,
    own: Any,
    controls: Any,
    seeds: Any,
    result_rows: Any,
    results: Any,
) -> None:
    """A group is up to `LANES` episodes of one stepper. Groups are cut the same way on any number of threads."""
    rows, groups_each = memory.start, (len(seeds) + LANES - 1) // LANES
    for group in range(first_group, last_group):
        which, first = group // groups_each, group % groups_each * LANES
        control, lanes = controls[which], min(LANES, len(seeds) - first)
        for k in range(len(own)):
            own[k] = 0.0
        for lane in range(LANES):
            rows[SEED + lane], rows[STARTING + lane] = seeds[first + min(lane, lanes - 1)], lane < lanes
            rows[RUNNING + lane] = 0.0
        restart(loop, rows, lanes)
        recorded = min(lanes, recording.values.shape[2] - first)
        if control[_FUSED] != 0 and recorded <= 0:
            call(control[_FUSED], control[_FUSED + 1], rows, lanes, control[_TABLE], own.start)
        else:
            _run_by_halves(loop, rows, lanes, control, own.start, recording, first, recorded)
        for k in range(len(result_rows)):
            for lane in range(lanes):
                results[k, which, first + lane] = rows[result_rows[k] + lane]


@branching
def _run_by_halves(
    loop: Halves, rows: Pointer, lanes: Value, control: Any, own: Pointer, recording: Any, first: Value, recorded: Value
) -> None:
    was_running, sample, going = local(LANES), 0, lanes > 0
    while going:
        for lane in range(recorded):
            was_running[lane] = rows[RUNNING + lane]
        sense(loop, rows, lanes)
        _record(recording, sample, 0, recording.first_held, rows, first, recorded, was_running)
        going = _any_running(rows, lanes)
        if going:
            _control(loop, rows, lanes, control, own)
            act(loop, rows, lanes)
        _record(recording, sample, recording.first_held, len(recording.rows), rows, first, recorded, rows[RUNNING:])
        sample += 1
    for later in range(sample, len(recording.values) if recorded > 0 else 0):
        _record(recording, later, 0, len(recording.rows), rows, first, recorded, rows[RUNNING:])


@branching
def _record(
    recording: Any, sample: Value, start: Value, stop: Value, rows: Pointer, first: Value, lanes: Value, live: Pointer
) -> None:
    for signal in range(start, stop if lanes > 0 else start):
        source, target = rows[recording.rows[signal] :], recording.values[sample, signal].start[first:]
        for lane in range(0, lanes & -WIDTH, WIDTH):
            store(target, lane, select(load(live, lane) > 0.0, load(source, lane), math.nan))
        for lane in range(lanes & -WIDTH, lanes):
            target[lane] = select(live[lane] > 0.0, source[lane], math.nan)


@branching
def _any_running(rows: Pointer, lanes: Value) -> Value:
    running = False
    for lane in range(0, lanes, WIDTH):
        running |= any_lane(load(rows, RUNNING + lane) > 0.0)
    return running


@branching
def _ask_to_track(loop: Halves, rows: Pointer, lanes: Value, control: Any, own: Pointer) -> None:
    """Firmware tracks all outputs at once. Those that are not manual come from a step on a copy of its memory."""
    stride, copy, by_hand = padded(lanes), own[control[_COPY] :], rows[control[_BY_HAND] :]
    first, count, manual = len(loop.inputs) * stride, len(loop.outputs), 0
    for lane in range(lanes):
        for k in range(count):
            if by_hand[k * LANES + lane] == by_hand[k * LANES + lane]:
                own[first + count * stride + lane] = -1.0
                manual += 1
    if manual > 0:
        for cell in range(0, control[_COPY], WIDTH):
            store(copy, cell, load(own, cell))
        for lane in range(lanes):
            copy[first + count * stride + lane] = 0.0
        call(control[_STEP], control[_STEP + 1], control[_TABLE], copy, lanes)
        for k in range(count):
            for lane in range(0, lanes, WIDTH):
                given, cell = load(by_hand, k * LANES + lane), first + k * stride + lane
                store(own, cell, select(given == given, given, load(copy, cell)))


@branching
def _control(loop: Halves, rows: Pointer, lanes: Value, control: Any, own: Pointer) -> None:
    """An episode that is over keeps its last inputs, so that no controller meets a diverged plant."""
    stride = padded(lanes)
    outputs = own[len(loop.inputs) * stride :]
    for k in range(len(loop.inputs)):
        for lane in range(0, lanes, WIDTH):
            running, cell = load(rows, RUNNING + lane) > 0.0, k * stride + lane
            store(own, cell, select(running, load(rows, loop.inputs[k] + lane), load(own, cell)))
    if control[_COPY] != 0:
        _ask_to_track(loop, rows, lanes, control, own)
    elif control[_BY_HAND] != 0:
        for k in range(len(loop.outputs)):
            for lane in range(0, lanes, WIDTH):
                store(outputs, k * stride + lane, load(rows, control[_BY_HAND] + k * LANES + lane))
    call(control[_STEP], control[_STEP + 1], control[_TABLE], own, lanes)
    for k in range(len(loop.outputs)):
        for lane in range(0, lanes, WIDTH):
            store(rows, loop.outputs[k] + lane, load(outputs, k * stride + lane))
    for k in range(control[_INNER]):
        for lane in range(0, lanes, WIDTH):
            store(rows, control[_INNER + 2] + k * LANES + lane, load(own, (control[_INNER + 1] + k) * stride + lane))
    for lane in range(0, lanes, WIDTH):
        fell_back = convert(load(outputs, len(loop.outputs) * stride + lane), int) & FELL_BACK != 0
        store(rows, FALLBACKS + lane, load(rows, FALLBACKS + lane) + select(fell_back, load(rows, RUNNING + lane), 0.0))
