"""A scenario's values in the loop: draws at the start of an episode, and profiles that follow its clock.

Draws and the corners of profiles are rare events. So they are data, read lane by lane by kernels that all scenarios
share.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.compiler import (
    FLOATS,
    WIDTH,
    Kernel,
    Pointer,
    Value,
    address,
    address_of,
    branching,
    call,
    load,
    select,
    store,
)
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.sim.loop.randomness import normal, random_bits, source_key, uniform
from fuzzyctl.sim.loop.rows import LANES, RUNNING, SEED, STARTING, TIME, Lanes, Layout
from fuzzyctl.sim.scenarios import values
from fuzzyctl.sim.scenarios.values import NORMAL_CUT, Draw, Points, Pulses, Series, Sine

# A draw as data: its kind, its source's key, whether it may have either sign, its count of numbers, and those.
_KIND, _SOURCE, _EITHER_SIGN, _COUNT, _NUMBERS = range(5)
_KINDS = ("constant", "choice", "uniform", "normal")
_CONSTANT, _CHOICE, _UNIFORM, _NORMAL = range(4)
# A profile's rows: when its next corner is due, and how many it has passed. Points have the last corner and slope too.
_UNTIL, _PASSED, _SINCE, _BASE, _SLOPE = range(0, 5 * LANES, LANES)


class Profiles:
    """Fills rows of a `layout` with values, for a loop with this `sample_time`."""

    def __init__(self, layout: Layout, sample_time: float) -> None:
        self._layout, self._sample_time = layout, sample_time
        # A change at a sample's own time must not slip to the next one by rounding.
        self._slack = 1e-6 * sample_time
        self._at_start: list[tuple[int, Draw]] = []
        self._moving: list[Callable[[Lanes], None]] = []

    def row(self, value: values.ScenarioValue) -> int:
        """A new row that holds a `value`."""
        out = self._layout.rows()
        self.fill(out, value)
        return out

    def start_at(self, out: int, draw: Draw) -> None:
        """Let the row `out`, which changes later, start each episode with a `draw`."""
        self._at_start.append((out, draw))

    def fill(self, out: int, value: values.ScenarioValue) -> None:
        """Let the row `out` hold a `value`."""
        match value:
            case Draw():
                self.start_at(out, value)
                if value.constant is None:
                    self._layout.fixed.append(out)
                else:
                    self._layout.constants[out] = value.constant
            case Sine():
                amplitude, period, base = map(self.row, (value.amplitude, value.period, value.base))
                self._moving.append(partial(_sine, out, amplitude, period, base))
            case Pulses():
                if value.width.bounds[0] < self._sample_time - self._slack:
                    cause = f"a pulse of {value.width.bounds[0]:g} s could fall between two samples"
                    fix = f"Make it at least {self._sample_time:g} s wide, and lower for the same impulse."
                    raise FuzzyctlError(cause, fix, address=value.address)
                own = self._layout.rows(2)
                data = _packed([out, self.row(value.base), self.row(value.after)], [value.gap, value.width, value.size])
                self._moving.append(partial(self._pass_corners, _next_pulse, data, own, out))
            case Points():
                data = _packed([len(value.points), value.ramps], [draw for point in value.points for draw in point])
                self._moving.append(partial(self._points, _next_point, data, self._layout.rows(5), out, value.ramps))
            case Series():
                # A last point that never comes lets the last value hold.
                points = np.column_stack([value.times, value.values]).ravel()
                data = np.concatenate([[value.ramps], points, [math.inf, 0.0]])
                self._moving.append(
                    partial(self._points, _next_of_series, data, self._layout.rows(5), out, value.ramps)
                )

    def follow(self, lanes: Lanes) -> None:
        """Bring the profiles of these `lanes` up to the clock."""
        for move in self._moving:
            move(lanes)

    @cached_property
    def starts(self) -> Floats:
        """The data of `restarter`: the memory's size, the count of draws, their rows, and then the draws."""
        header = [self._layout.size, len(self._at_start), *(row for row, _ in self._at_start)]
        return _packed(header, [draw for _, draw in self._at_start])

    def _pass_corners(self, pass_one: Callable[..., None], data: Floats, own: int, out: int, lanes: Lanes) -> None:
        def pass_them() -> None:
            kernel = address(_corners(pass_one).address)
            call(kernel, address(address_of(data)), lanes.memory, own, lanes.width, self._slack)

        due = lanes[TIME] + self._slack >= lanes[own + _UNTIL]
        lanes.if_any(due, pass_them, writes=[out, *range(own, own + 5 * LANES, LANES)])

    def _points(
        self, pass_one: Callable[..., None], data: Floats, own: int, out: int, ramps: bool, lanes: Lanes
    ) -> None:
        self._pass_corners(pass_one, data, own, out, lanes)
        rise = lanes[own + _SLOPE] * (lanes[TIME] - lanes[own + _SINCE]) if ramps else 0.0
        lanes[out] = lanes[own + _BASE] + rise


def _sine(out: int, amplitude: int, period: int, base: int, lanes: Lanes) -> None:
    lanes[out] = lanes[base] + lanes[amplitude] * np.sin(2.0 * math.pi * lanes[TIME] / lanes[period])


def _packed(header: Sequence[float], draws: list[Draw]) -> Floats:
    """The header, then where each draw starts, and then the draws."""
    starts, encoded = [], list[float]()
    for draw in draws:
        starts.append(len(header) + len(draws) + len(encoded))
        if draw.constant is None:
            encoded += [_KINDS.index(draw.kind), source_key(draw.source), draw.either_sign, len(draw.numbers)]
            encoded += draw.numbers
        else:
            encoded += [_CONSTANT, 0, False, 1, draw.constant]
    return np.array([*header, *starts, *encoded], float)


@branching
def _draw(data: Pointer, start: Value, seed: Value, count: Value) -> Value:
    draw = data[int(start) :]
    numbers, bits = draw[_NUMBERS:], random_bits(seed, draw[_SOURCE], count)
    if draw[_KIND] == _CONSTANT:
        value = numbers[0]
    elif draw[_KIND] == _CHOICE:
        value = numbers[int(uniform(bits) * draw[_COUNT])]
    elif draw[_KIND] == _UNIFORM:
        value = numbers[0] + (numbers[1] - numbers[0]) * uniform(bits)
    else:
        value = numbers[0] + numbers[1] * min(max(normal(bits), -NORMAL_CUT), NORMAL_CUT)
    if draw[_EITHER_SIGN] != 0 and uniform(random_bits(seed, draw[_SOURCE] + 1, count)) < 0.5:
        return -value
    return value


@cache
def restarter() -> Kernel:
    """`restart(starts, memory, lanes)` begins the episode `SEED` in each lane where `STARTING` is 1. Others go on."""

    @branching
    def restart(starts: Pointer, memory: Pointer, lanes: Value) -> None:
        size, count = int(starts[0]), int(starts[1])
        for first in range(0, lanes, WIDTH):
            starting = load(memory, STARTING + first) > 0.0
            for cell in range(RUNNING + first, size, LANES):
                store(memory, cell, select(starting, 0.0, load(memory, cell)))
        for lane in range(lanes):
            own = memory[lane:]
            if own[STARTING] > 0.0:
                own[RUNNING], own[STARTING] = 1.0, 0.0
                for k in range(count):
                    own[int(starts[2 + k])] = _draw(starts, starts[2 + count + k], own[SEED], 0.0)

    return Kernel(restart, [FLOATS, FLOATS, int])


@cache
def _corners(pass_one: Callable[..., None]) -> Kernel:
    @branching
    def pass_corners(data: Pointer, memory: Pointer, first_row: Value, lanes: Value, slack: Value) -> None:
        for lane in range(lanes):
            episode, own = memory[lane:], memory[first_row + lane :]
            while episode[TIME] + slack >= own[_UNTIL]:
                pass_one(data, episode, own)
                own[_PASSED] += 1

    return Kernel(pass_corners, [FLOATS, FLOATS, int, int, float])


@branching
def _next_pulse(data: Pointer, episode: Pointer, own: Pointer) -> None:
    out, base, after, gap, width, size = (data[k] for k in range(6))
    seed, edge = episode[SEED], own[_PASSED]
    rising = int(edge) & 1 == 1
    episode[int(out)] = episode[int(base)] + (_draw(data, size, seed, edge) if rising else 0.0)
    own[_UNTIL] += _draw(data, width if rising else gap, seed, edge) + (episode[int(after)] if edge == 0 else 0.0)


@branching
def _next_point(data: Pointer, episode: Pointer, own: Pointer) -> None:
    count, ramps, seed, point = data[0], data[1] != 0, episode[SEED], data[2 + 2 * int(own[_PASSED]) :]
    since, base = _draw(data, point[0], seed, 0.0), _draw(data, point[1], seed, 0.0)
    until = _draw(data, point[2], seed, 0.0) if own[_PASSED] + 1 < count else math.inf
    own[_SINCE], own[_BASE], own[_UNTIL], own[_SLOPE] = since, base, until, 0.0
    if ramps and since < until < math.inf:
        own[_SLOPE] = (_draw(data, point[3], seed, 0.0) - base) / (until - since)


@branching
def _next_of_series(data: Pointer, episode: Pointer, own: Pointer) -> None:
    point = data[1 + 2 * int(own[_PASSED]) :]
    own[_SINCE], own[_BASE], own[_UNTIL], own[_SLOPE] = point[0], point[1], point[2], 0.0
    if data[0] != 0 and point[0] < point[2] < math.inf:
        own[_SLOPE] = (point[3] - point[1]) / (point[2] - point[0])
