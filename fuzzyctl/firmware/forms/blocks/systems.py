"""A fuzzy system as a block: its inputs' codes, a call of a table or engine for each output, and the fallback."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fuzzyctl.arrays import Mask
from fuzzyctl.firmware.codes import Coding
from fuzzyctl.firmware.fixed_point import WIDE_BITS, Call, Constant, FixedSignal, known, sources_of
from fuzzyctl.firmware.forms.blocks.bands import Band, Signals
from fuzzyctl.firmware.forms.blocks.step_writer import StepWriter
from fuzzyctl.firmware.forms.realisations import Realisation
from fuzzyctl.model import FuzzySystem, Output, Status, Variable

ChooseRealisation = Callable[[FuzzySystem, str, dict[str, Coding]], Realisation]
"""Gives the table or engine for one output of a system, from the codes of the system's inputs."""


def write_system(step: StepWriter, system: FuzzySystem, choose: ChooseRealisation) -> dict[str, FixedSignal]:
    """Write a fuzzy `system` with the realisations that `choose` gives. Returns its outputs by name."""
    step.body.comment(f"The fuzzy system {system.name}.")
    inputs = {variable.name: _system_input(step, variable) for variable in system.inputs}
    # A grid needs two codes, even for an input that never moves.
    codings = {name: replace(x.coding, max_code=max(x.code.high, x.code.low + 1)) for name, x in inputs.items()}
    return {out.name: _output(step, out, choose(system, out.name, codings), inputs) for out in system.outputs}


def _system_input(step: StepWriter, variable: Variable) -> FixedSignal:
    """An input of a fuzzy system, clamped to within a code of its range and rounded to the bits that it needs."""
    signal, flag = step.signals[variable.name], step.flag(Status.CLAMPED)
    width = min(variable.limits[1] - variable.limits[0], signal.range[1] - signal.range[0]) / signal.scale
    if min(width + 3, signal.coding.count) > 2 ** (step.word_sizes.fuzzy_input_bits + 1):
        if variable.name in step.controller.input_names:
            # Test before rounding, which could carry a sensor's full scale beyond the range.
            step.flag_beyond(signal, variable.limits, flag)
            flag = Constant(0)
        signal = signal.centred().shifted(step.word_sizes.fuzzy_input_bits - math.ceil(width).bit_length())
    inside = step.clamped_outwards(f"{variable.name}_in", signal, variable.limits, flag)
    if inside.code.magnitude > 0xFFFF and not inside.code.may_be(0):
        inside = replace(inside, code=inside.code - inside.code.low, offset=inside.range[0])
    return step.named(f"{variable.name}_in", inside)


def _output(step: StepWriter, output: Output, realisation: Realisation, inputs: dict[str, FixedSignal]) -> FixedSignal:
    form, given, error = (
        realisation.form,
        [inputs[name] for name in realisation.surface.input_names],
        realisation.accuracy.error,
    )
    if any(signal.error for signal in given):
        error += _error_from_inputs(step, realisation, [signal.error for signal in given])
    final = form.no_result is None and not output.clamp
    call = step.body.let(
        output.name if final else f"{output.name}_raw", Call(form.function, [signal.code for signal in given])
    )
    result = FixedSignal(call, form.scale, form.offset, error, sources_of(given) | {output.name})
    if form.no_result is not None:
        result = _or_fallback(step, output, result, form.no_result)
    if output.clamp:
        result = step.clamped(output.name, result, output.limits, step.flag(Status.SATURATED))
    step.store(output.name, "result", result)
    return result


def _error_from_inputs(step: StepWriter, realisation: Realisation, errors: Sequence[float]) -> float:
    """What inexact inputs add to an output's error. This also states the bands in which they may add more."""
    sensitivity, names = realisation.sensitivity(errors, step.word_sizes.band_error), realisation.surface.input_names

    def contains(signals: Signals) -> Mask:
        return sensitivity.in_band(np.column_stack([signals[name] for name in names]))

    widths = zip(names, sensitivity.band_widths, strict=True)
    step.bands += [Band(realisation.surface.system.name, name, width, contains) for name, width in widths if width]
    return sensitivity.error


def _or_fallback(step: StepWriter, output: Output, result: FixedSignal, no_result: int) -> FixedSignal:
    """Replace the sentinel code `no_result` by the output's fallback, and set the flag that no rule fired."""
    body, fallback = step.body, output.fallback_value
    # The sentinel lies just beyond one end of the other codes.
    low, high = result.code.low + (no_result == result.code.low), result.code.high - (no_result == result.code.high)
    found = replace(result, code=known(result.code, low, high) if low <= high else Constant(0))
    fallback_code = found.constant(fallback)
    if (fallback_code.error and found.code.magnitude < 2**13) or fallback_code.code.magnitude > 2**WIDE_BITS:
        found = found.widened(abs(fallback - found.offset))
        fallback_code = found.constant(fallback)
    held = (
        step.state.member(output.name, "result", found, fallback_code.code.low).slot if output.fallback.hold else None
    )
    slot = body.variable(f"{output.name}_or_fallback", held.value if held else fallback_code.code)
    with body.when(result.code.differs(no_result)):
        body.assign(slot, found.code)
    with body.otherwise():
        body.set_bits(step.status, step.flag(Status.NO_RULE))
    slot.fixed = True
    return replace(found, code=slot.value, error=max(found.error, fallback_code.error))
