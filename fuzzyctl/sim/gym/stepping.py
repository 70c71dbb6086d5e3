"""The compiled part of an environment's `reset` and `step`."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import (
    BYTES,
    FLOATS,
    INTEGERS,
    Array,
    Effort,
    Kernel,
    Pointer,
    Value,
    address_of,
    branching,
    pointer_at,
    quick_call,
)
from fuzzyctl.sim.loop.machine import Halves, act, restart, sense
from fuzzyctl.sim.loop.randomness import later_seed
from fuzzyctl.sim.loop.rows import CAUSE, COST, FINISHED, LANES, RUNNING, SEED, STARTING

TERMINATED, TRUNCATED = 1, 2


def stepping(loop: Halves, groups: Floats, seeds: Integers, restarts: bool) -> tuple[Callable[..., int], ...]:
    """`start(observations)` and `step(actions, observations, rewards)` for a `loop` with memory for its `groups`.

    `start` begins an episode in the lanes where `STARTING` is 1, and senses all lanes.
    `seeds` holds each lane's episode. If `restarts`, an episode that has ended is followed by the next one, and `step`
    also fills two arrays that tell which lanes have terminated and which are truncated. It returns the flags
    `TERMINATED` and `TRUNCATED` of all lanes together.
    """
    arrays = loop.inputs, loop.outputs, groups, seeds
    words = np.array([*loop[:-2], *(word for array in arrays for word in (address_of(array), array.shape[-1]))])
    start, step = _kernels(restarts)
    return quick_call(start, [words], [np.ndarray]), quick_call(step, [words], [np.ndarray] * (5 if restarts else 3))


@cache
def _kernels(restarts: bool) -> tuple[Kernel, Kernel]:
    def unpacking(function: Callable[..., Value]) -> Callable[..., Value]:
        def run(words: Pointer, *arguments: Pointer) -> Value:
            first = len(Halves._fields) - 2
            inputs, outputs, groups, seeds = (
                Array(pointer_at(words[first + 2 * k], FLOATS if k == 2 else INTEGERS), (words[first + 2 * k + 1],))
                for k in range(4)
            )
            loop = Halves._make([*(words[k] for k in range(first)), inputs, outputs])
            # A single environment's count is known, so that its loops vanish.
            return function(loop, groups, seeds if restarts else Array(seeds.start, (1,)), *arguments)

        return run

    step = Kernel(
        unpacking(_step), [INTEGERS, FLOATS, FLOATS, FLOATS, *([BYTES] * 2 if restarts else [])], effort=Effort.MOST
    )
    return Kernel(unpacking(_start), [INTEGERS, FLOATS]), step


@branching
def _observe(loop: Any, rows: Pointer, lanes: Value, observations: Pointer) -> None:
    sense(loop, rows, lanes)
    for k in range(len(loop.inputs)):
        row = rows[loop.inputs[k] :]
        for lane in range(lanes):
            observations[lane * len(loop.inputs) + k] = row[lane]


@branching
def _start(loop: Any, groups: Any, seeds: Any, observations: Pointer) -> Value:
    for first in range(0, len(seeds), LANES):
        rows, lanes = groups.start[first // LANES * len(groups) :], min(LANES, len(seeds) - first)
        for lane in range(lanes):
            rows[SEED + lane] = seeds[first + lane]
        restart(loop, rows, lanes)
        _observe(loop, rows, lanes, observations[first * len(loop.inputs) :])
    return 0


@branching
def _step(
    loop: Any, groups: Any, seeds: Any, actions: Pointer, observations: Pointer, rewards: Pointer, *flags: Pointer
) -> Value:
    endings = 0
    for first in range(0, len(seeds), LANES):
        rows, lanes = groups.start[first // LANES * len(groups) :], min(LANES, len(seeds) - first)
        for k in range(len(loop.outputs)):
            row = rows[loop.outputs[k] :]
            for lane in range(lanes):
                row[lane] = actions[(first + lane) * len(loop.outputs) + k]
        restarting = False
        for lane in range(lanes):
            rewards[first + lane] = rows[COST + lane]
            if flags and rows[RUNNING + lane] == 0:
                seeds[first + lane] = later_seed(seeds[first + lane], 1)
                rows[SEED + lane], rows[STARTING + lane] = seeds[first + lane], 1.0
                rewards[first + lane], restarting = 0.0, True
        act(loop, rows, lanes)
        if restarting:
            restart(loop, rows, lanes)
        _observe(loop, rows, lanes, observations[first * len(loop.inputs) :])
        for lane in range(lanes):
            rewards[first + lane] -= rows[COST + lane]
            terminated = (rows[CAUSE + lane] != 0) | (rows[FINISHED + lane] != 0)
            truncated = (rows[RUNNING + lane] == 0) & ~terminated
            endings |= TERMINATED * terminated | TRUNCATED * truncated
            if flags:
                flags[0][first + lane], flags[1][first + lane] = terminated, truncated
    return endings
