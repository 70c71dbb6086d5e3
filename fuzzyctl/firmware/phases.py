"""A block of modes in integers: its timer, its guards and its outputs."""

import math
from collections.abc import Callable
from contextlib import ExitStack

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.firmware.bands import Band, Signals
from fuzzyctl.firmware.codes import Coding, Values
from fuzzyctl.firmware.fixed_point import Constant, Slot, Value, all_of, any_of, minimum
from fuzzyctl.firmware.signals import SNAP, Fixed, any_code, sources_of
from fuzzyctl.firmware.steps import Step, counting_to
from fuzzyctl.model import Guard, Modes, Transition

_LONGEST = 2**31 - 1
"""Samples that the timer can count."""


def run_modes(step: Step, block: Modes) -> dict[str, Fixed]:
    """The mode's position, and each of the block's other signals."""
    listed = ", ".join(f"{position} {mode.name}" for position, mode in enumerate(block.modes))
    mode = step.memory.cell(block.name, "mode", counting_to(len(block.modes) - 1), meaning=listed).slot
    step.code.comment(f"The modes of {block.name}: {listed}.")
    if not step.tracking:
        with step.code.when(step.pending.equals(0)):
            _switch(step, block, mode)
    now = step.code.let(block.name, mode.value)
    return {block.name: Fixed(now, 1.0)} | {name: _output(step, block, now, name) for name in block.writes[1:]}


def _switch(step: Step, block: Modes, mode: Slot) -> None:
    code, positions = step.code, {own.name: position for position, own in enumerate(block.modes)}
    waits = [transition.after for own in block.modes for transition in own.transitions]
    longest = max([0.0, *(step.signals[wait].range[1] if isinstance(wait, str) else wait for wait in waits)])
    top = math.ceil(longest / step.dt)
    if top > _LONGEST:
        cause = f"'{block.name}' may wait for {longest:g} s, and its timer counts only {_LONGEST:,} samples"
        raise FuzzyctlError(cause, "Shorten the wait or its range, or lengthen sample_time.")
    timer = (
        step.memory.cell(block.name, "samples", counting_to(top), meaning="in the present mode").slot if top else None
    )
    present = code.let("present", mode.value)
    samples = code.let("samples", timer.value if timer else 0)
    if timer:
        code.assign(timer, minimum(samples, top - 1) + 1)
    for position, own in enumerate(block.modes):
        with code.when(present.equals(position)), ExitStack() as earlier_closed:
            opens = [_is_open(step, block, transition, samples) for transition in own.transitions]
            for transition, is_open in zip(own.transitions, opens, strict=True):
                with code.when(is_open):
                    code.comment(f"From {own.name} to {transition.to}{_in_words(transition)}.")
                    code.assign(mode, positions[transition.to])
                    if timer:
                        code.assign(timer, 1)
                earlier_closed.enter_context(code.otherwise())


def _in_words(transition: Transition) -> str:
    guards = " and ".join(f"{guard.signal} {guard.comparison} {guard.threshold}" for guard in transition.when)
    return f" when {guards}" * bool(guards) + f" after {transition.after} s" * bool(transition.after)


def _is_open(step: Step, block: Modes, transition: Transition, samples: Value) -> Value:
    guards = [_holds(step, block, guard) for guard in transition.when]
    if not isinstance(transition.after, str):
        return all_of([*guards, samples >= math.ceil(transition.after / step.dt - 0.5)])
    wait, half_sample = transition.after, step.dt / 2
    left = step.sum([(1.0, step.signals[wait]), (-step.dt, Fixed(samples, 1.0))])
    # The export tries first steps, in which no time has passed.
    _add_band(step, block, f"{wait} (the time to wait)", left, half_sample, lambda signals: signals[wait])
    return all_of([*guards, _compared(left, "<=", half_sample)])


def _holds(step: Step, block: Modes, guard: Guard) -> Value:
    name, threshold = guard.signal, guard.threshold
    signal, text = step.signals[name], f"{name} {guard.comparison} {threshold}"
    if not isinstance(threshold, str):
        _add_band(step, block, text, signal, threshold, lambda signals: signals[name])
        return _compared(signal, guard.comparison, threshold)
    gap = step.sum([(1.0, signal), (-1.0, step.signals[threshold])])
    _add_band(step, block, text, gap, 0.0, lambda signals: signals[name] - signals[threshold])
    return _compared(gap, guard.comparison, 0.0)


def _add_band(
    step: Step, block: Modes, text: str, signal: Fixed, threshold: float, in_model: Callable[[Signals], Values]
) -> None:
    """State the band around a threshold. `in_model` gives the signal's values in floating point."""
    # On a threshold that has a code, the model's own rounding decides a tie.
    width = signal.error + (0.0 if signal.constant(threshold).error else SNAP * signal.scale)
    step.bands.append(Band(block.name, text, width, lambda signals: np.abs(in_model(signals) - threshold) <= width))


def _compared(signal: Fixed, comparison: str, threshold: float) -> Value:
    code, place = signal.code, signal.place(threshold)
    below, above = math.floor(place), math.ceil(place)
    return {"<": code < above, "<=": code <= below, ">": code > below, ">=": code >= above}[comparison]


def _output(step: Step, block: Modes, now: Value, name: str) -> Fixed:
    sources = {position: dict(mode.outputs).get(name) for position, mode in enumerate(block.modes)}
    keeps = None in sources.values()
    numbers = [source for source in sources.values() if isinstance(source, float)] + [0.0] * keeps
    signals = [step.signals[source] for source in sources.values() if isinstance(source, str)]
    like = _common_codes(numbers, signals)
    choices = {
        position: step.recoded(step.signals[source], like.scale) if isinstance(source, str) else like.constant(source)
        for position, source in sources.items()
        if source is not None
    }
    ends = [end for choice in choices.values() for end in (choice.code.low, choice.code.high)] + [0] * keeps
    room = any_code(Coding(like.scale, 0.0, min(ends), max(ends)))
    # A signal that some mode leaves alone needs a memory.
    slot = (
        step.memory.cell(name, "result", room).slot
        if keeps
        else step.code.variable(name, min(ends), (min(ends), max(ends)))
    )
    groups: dict[float | str | None, list[int]] = {}
    for position in choices:
        groups.setdefault(sources[position], []).append(position)
    for positions in groups.values():
        choice = choices[positions[0]].code
        if keeps or choice.high > slot.low:
            with step.code.when(any_of([now.equals(position) for position in positions])):
                step.code.assign(slot, choice)
    slot.fixed = not keeps
    return Fixed(slot.value, like.scale, 0.0, max(choice.error for choice in choices.values()), sources_of(signals))


def _common_codes(numbers: list[float], signals: list[Fixed]) -> Fixed:
    if not signals:
        return Fixed(Constant(0), Coding.of_values(numbers).scale)
    size = max([*map(abs, numbers), *(signal.size for signal in signals)])
    largest = max(signals, key=lambda signal: signal.size).centred()
    exact = all(signal.scale == largest.scale and not signal.centred().offset for signal in signals)
    if exact and size / largest.scale < 2**28 and not any(largest.constant(number).error for number in numbers):
        return largest
    return Fixed(Constant(0), largest.widened(size).scale)
