"""Sensors and actuators: the faults between a plant's signals and the controller's.

A channel has an analogue side, next to the plant, and a digital side, next to the controller. It is a chain of stages.
Its lags, rate limits and differences are the very blocks that controllers use.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fuzzyctl.compiler import Value, convert, is_traced, lane_numbers, load, multiply_add, select, store, within
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Address, Difference, Limit, LowPass, Operation, Previous, unchecked
from fuzzyctl.sim.loop.profiles import Profiles
from fuzzyctl.sim.loop.randomness import normal, random_bits, source_key, uniform
from fuzzyctl.sim.loop.rows import LANES, SEED, STEP, TICKS, Lanes, Layout
from fuzzyctl.sim.scenarios import values
from fuzzyctl.sim.scenarios.schema import Actuator, Channel, Sensor
from fuzzyctl.sim.scenarios.values import Draw, read_value

MAX_DELAY = 50_000
"""The longest delay or dead time, in samples."""

Stage = Callable[[Lanes, Value, Value], Value]
"""(lanes, its input, what that input had been before the episode began) → its result."""


def through(stages: Sequence[Stage], lanes: Lanes, signal: Value, before: Value = None) -> Value:
    """A `signal` of these `lanes` after the `stages`. Without `before`, each starts settled on its first input."""
    for stage in stages:
        signal = stage(lanes, signal, signal if before is None else before)
    return signal


class Channels:
    """Makes the stages of channels, with their rows in a `layout` and their values among the `profiles`."""

    def __init__(self, layout: Layout, profiles: Profiles, sample_time: float) -> None:
        self._layout, self._profiles, self._sample_time = layout, profiles, sample_time

    def sensor(self, name: str, sensor: Sensor, scripted: Sequence[Stage]) -> tuple[list[Stage], list[Stage]]:
        """The stages of the `sensor` with this `name`, and apart from them the one that drops samples.

        The `scripted` stages come before its converter, so that a stuck reading is still one of its codes.
        """
        address = ("sensors", name)
        stages = [self._block(Difference("", ""))] if sensor.difference_of else []
        stages += [
            *self._analogue(sensor, address),
            *scripted,
            *([partial(_counted, sensor)] if sensor.counts else _converter(sensor)),
        ]
        stages += self._sticking(sensor.stuck, sensor.stuck_time, (*address, "stuck"))
        return stages, [partial(_dropped, (*address, "dropped"), sensor.dropped)] if sensor.dropped else []

    def actuator(self, name: str, actuator: Actuator) -> list[Stage]:
        """The stages of the `actuator` with this `name`."""
        address = ("actuators", name)
        return [
            *_converter(actuator),
            *self._sticking(actuator.stuck, actuator.stuck_time, (*address, "stuck")),
            *self._sticking(actuator.dropped, 0.0, (*address, "dropped")),
            *self._analogue(actuator, address),
        ]

    def delay(self, seconds: values.ScenarioValue, row: int | None, address: Address) -> list[Stage]:
        """A delay of this many `seconds`, which a `row` may hold already. The scenario has it at this `address`."""
        shortest, longest = seconds.bounds
        if shortest < 0 or longest > MAX_DELAY * self._sample_time:
            fix = f"Keep it from 0 to {MAX_DELAY:,} sample times."
            raise FuzzyctlError(f"the delay can be {shortest if shortest < 0 else longest:g} s", fix, address=address)
        if longest == 0:
            return []
        if shortest == longest == self._sample_time:
            return [self._block(Previous("", ""))]
        # A power of two, so that a mask wraps the position.
        length = 1 << (math.ceil(longest / self._sample_time) + 1).bit_length()
        rows = row or self._profiles.row(seconds), self._layout.rows(2 + length)
        return [partial(_delayed, *rows, length, 1 / self._sample_time, isinstance(seconds, Draw))]

    def _block(self, block: Operation) -> Stage:
        return partial(_BlockStage.run, block, self._layout.rows(), self._sample_time)

    def _analogue(self, channel: Channel, address: Address) -> list[Stage]:
        stages = self.delay(read_value(channel.delay, (*address, "delay")), None, (*address, "delay"))
        if channel.dead_band:
            stages.append(lambda _, x, __: select(abs(x) < channel.dead_band, 0.0, x))
        if channel.rate:
            stages.append(self._block(unchecked(Limit("", "", (0, 1), channel.rate), limits=(-math.inf, math.inf))))
        if channel.lag:
            # With this time constant, the block's steps are those of the continuous lag.
            share = -math.expm1(-self._sample_time / channel.lag)
            stages.append(self._block(LowPass("", "", self._sample_time * (1 - share) / share)))
        if channel.gain != 1 or channel.offset != 0:
            gain = self._profiles.row(read_value(channel.gain, (*address, "gain"), 1.0))
            offset = self._profiles.row(read_value(channel.offset, (*address, "offset")))
            stages.append(lambda lanes, x, _: lanes[gain] * x + lanes[offset])
        if channel.noise:
            stages.append(lambda lanes, x, _: x + channel.noise * normal(_bits(lanes, (*address, "noise"))))
        return stages

    def _sticking(self, chance: float, time: float, address: Address) -> list[Stage]:
        samples = max(1, round(time / self._sample_time))
        return [partial(_stuck, address, chance, samples, self._layout.rows(2))] if chance else []


class _BlockStage:
    """The `Sample` that a block with one number of memory sees as a stage of a channel."""

    by_hand = stale = False

    def __init__(self, row: int, dt: float, lanes: Lanes, signal: Value, before: Value) -> None:
        self.dt, self.signals, self.readings = dt, {"": signal}, dict[str, Value]()
        self._row, self._lanes, self._before = row, lanes, before

    @classmethod
    def run(cls, block: Operation, *arguments: Any) -> Value:
        sample = cls(*arguments)
        result = block.step(sample)
        block.finish(sample)
        return result

    def stored(self, owner: str, role: str) -> Value:
        return self._lanes[self._row]

    def recall(self, owner: str, role: str, at_first: Value) -> Value:
        return select(self._lanes.is_first_sample, self._before, self.stored(owner, role))

    def remember(self, owner: str, role: str, value: Value) -> Value:
        self._lanes[self._row] = value
        return value

    def saturated(self, value: Value, low: Value, high: Value) -> Value:
        return within(value, low, high)


def _bits(lanes: Lanes, address: Address) -> Value:
    return random_bits(lanes[SEED], source_key(".".join(map(str, address))), lanes[STEP])


def _converter(channel: Channel) -> list[Stage]:
    if not (limits := channel.limits):
        return []
    if not channel.codes:
        return [lambda _, x, __: within(x, *limits)]
    low, step, top = channel.codes

    def quantised(_: Lanes, x: Value, __: Value) -> Value:
        code = within(np.floor(multiply_add(x - low, 1 / step, 0.5)), 0.0, top)
        # Counted from 0, so that a code that stands for 0 gives exactly that.
        return within((code + low / step) * step, *limits)

    return [quantised]


def _counted(encoder: Sensor, _: Lanes, x: Value, __: Value) -> Value:
    # A position right on an edge must not lose its count to rounding.
    count = np.floor(x / encoder.resolution + 1e-9)
    return count - encoder.wrap * np.floor((count + 0.5) / encoder.wrap)


def _dropped(address: Address, chance: float, lanes: Lanes, x: Value, _: Value) -> Value:
    return select(uniform(_bits(lanes, address)) < chance, math.nan, x)


def _stuck(address: Address, chance: float, samples: int, held: int, lanes: Lanes, x: Value, before: Value) -> Value:
    remaining = lanes[held + LANES]
    remaining = select((remaining == 0.0) & (uniform(_bits(lanes, address)) < chance), samples, remaining)
    lanes[held] = select(remaining == 0.0, x, select(lanes.is_first_sample, before, lanes[held]))
    lanes[held + LANES] = np.maximum(remaining - 1.0, 0.0)
    return lanes[held]


def _delayed(
    seconds: int, own: int, length: int, per_second: float, is_fixed: bool, lanes: Lanes, x: Value, before: Value
) -> Value:
    """Each lane may have its own delay. One that falls between two samples mixes them.

    The rows are the value before the episode, the last sample taken out, and a ring of the past samples.
    """
    ring, now = lanes.memory[own + 2 * LANES :], convert(lanes.memory[TICKS], int)
    store(ring, (now & (length - 1)) * LANES, x, lanes.width)
    first = lanes[own] = select(lanes.is_first_sample, before, lanes[own])
    samples = lanes[seconds] * per_second
    whole = np.floor(samples)

    def past(age: Value) -> Value:
        start = ((now - convert(age, int)) & (length - 1)) * LANES
        stored = load(ring, start + lane_numbers(lanes.width) if is_traced(age) else start, lanes.width)
        return select(lanes[STEP] >= age, stored, first)

    newer = past(whole)
    if not is_traced(samples) and samples == whole:
        return newer
    older = select(lanes.is_first_sample, first, lanes[own + LANES]) if is_fixed else past(whole + 1.0)
    lanes[own + LANES] = newer
    return newer + (samples - whole) * (older - newer)
