"""The loop's memory: a row for each number, with one episode in each lane."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from fuzzyctl.compiler import (
    MAX_COMPILED,
    Function,
    Pointer,
    Routine,
    Value,
    any_lane,
    branch,
    compiled,
    interpreted,
    load,
    store,
)

LANES = 64
"""The most episodes that run side by side. A row is an offset, and its lane k is `memory[row + k]`."""

# The rows that every loop has. A new episode clears all from RUNNING on.
#: The episode's seed, and 1 in the lanes that `restart` is to start.
SEED, STARTING = 0 * LANES, 1 * LANES
#: The samples since this memory was new. Delays use it, because it is the same in every lane.
TICKS = 2 * LANES
#: 1 until the episode ends; the samples and the seconds since its start.
RUNNING, STEP, TIME = 3 * LANES, 4 * LANES, 5 * LANES
#: 0, or why the episode failed as an index of `Loop.causes`; and 1 if it ended well before its time was up.
CAUSE, FINISHED = 6 * LANES, 7 * LANES
#: The cost so far, and the samples in which the controller gave its fallback.
COST, FALLBACKS = 8 * LANES, 9 * LANES

_MOST_INLINED = 900
"""The longest function that becomes a part of the loop's own code, with an elementary function counted as 20."""
_ELEMENTARY = ("sin", "cos", "exp", "log", "tanh", "arctan2", "power")


class Layout:
    """Hands out rows, and knows which of them never change."""

    def __init__(self) -> None:
        self.size = FALLBACKS + LANES
        #: The rows that hold the same number in every episode.
        self.constants: dict[int, float] = {}
        #: The rows that keep their value through an episode.
        self.fixed = [SEED]

    def rows(self, count: int = 1) -> int:
        """The first of `count` new rows, which are 0 when an episode starts."""
        self.size += count * LANES
        return self.size - count * LANES


class Lanes:
    """A group of `width` episodes of a `layout`, whose first lane is at `memory`, while a kernel is traced.

    `lanes[row]` reads a row and `lanes[row] = value` writes it. Routines may use the memory at `work`.
    """

    def __init__(self, layout: Layout, memory: Pointer, width: int, work: Pointer) -> None:
        self.memory, self.width = memory, width
        self._work = work
        self._known: dict[int, Value] = dict(layout.constants)
        self._lasting = {*layout.constants, *layout.fixed}

    def __getitem__(self, row: int) -> Value:
        if row not in self._known:
            self._known[row] = load(self.memory, row, self.width)
        return self._known[row]

    def __setitem__(self, row: int, value: Value) -> None:
        store(self.memory, row, value, self.width)
        self._known[row] = value

    @property
    def is_first_sample(self) -> Value:
        """Whether the episode has just begun."""
        return self[STEP] == 0.0

    def forget(self) -> None:
        """Read every row that can change from memory again."""
        self._known = {row: value for row, value in self._known.items() if row in self._lasting}

    def if_any(self, truths: Value, run: Callable[[], Any], writes: Sequence[int] = ()) -> None:
        """Call `run()` only in samples where `truths` holds in some lane. It `writes` these rows behind our back."""
        before = dict(self._known)
        branch(any_lane(truths), run)
        unchanged = (row for row, value in before.items() if self._known.get(row) is value and row not in writes)
        self._known = {row: before[row] for row in unchanged}

    def evaluate(self, function: "Callee", arguments: Sequence[Value]) -> Sequence[Value]:
        """The results of a plant's `function` for these `arguments`."""
        if function.routine is None:
            return function.traced.inline(arguments, self.memory, self._work, self.width)
        return function.routine.call(arguments, self.memory, self._work, self.width)[: len(function.traced.results)]


class Callee:
    """A `traced` function that the loop uses. A long one is called, so that its code does not stand once per use."""

    def __init__(self, traced: Function) -> None:
        self.traced = traced
        self._is_short = sum(20 if each.op in _ELEMENTARY else 1 for each in traced.instructions) <= _MOST_INLINED

    @cached_property
    def routine(self) -> Routine | None:
        """Its code, unless it is short enough to be a part of the loop's own."""
        if self._is_short:
            return None
        make = compiled if len(self.traced.instructions) <= MAX_COMPILED else interpreted
        return make(self.traced)

    @property
    def work_size(self) -> int:
        """The floats of working memory that it needs."""
        return self.routine.size(LANES) if self.routine else self.traced.work_size(LANES)
