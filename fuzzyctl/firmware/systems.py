"""A fuzzy system as a block: its inputs' codes, a call for each output, and the fallback."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fuzzyctl.firmware.bands import Band, Mask, Signals
from fuzzyctl.firmware.codes import Coding
from fuzzyctl.firmware.fixed_point import Call, Constant, known
from fuzzyctl.firmware.forms import Design
from fuzzyctl.firmware.signals import WIDE_BITS, Fixed, sources_of
from fuzzyctl.firmware.steps import Step
from fuzzyctl.model import FuzzySystem, Output, Status, Variable

Choose = Callable[[FuzzySystem, str, dict[str, Coding]], Design]
"""The design for one output of a system, given the codes of the system's inputs."""


def run_system(step: Step, system: FuzzySystem, choose: Choose) -> dict[str, Fixed]:
    step.code.comment(f"The fuzzy system {system.name}.")
    ports = {variable.name: _port(step, variable) for variable in system.inputs}
    # A grid needs two codes, even for an input that never moves.
    codings = {name: replace(p.coding, max_code=max(p.code.high, p.code.low + 1)) for name, p in ports.items()}
    return {out.name: _output(step, out, choose(system, out.name, codings), ports) for out in system.outputs}


def _port(step: Step, variable: Variable) -> Fixed:
    """An input: within a code of its range, and in no more bits than it needs."""
    signal, flag = step.signals[variable.name], step.flag(Status.CLAMPED)
    width = min(variable.limits[1] - variable.limits[0], signal.range[1] - signal.range[0]) / signal.scale
    if min(width + 3, signal.coding.count) > 2 ** (step.fineness.port_bits + 1):
        if variable.name in step.controller.input_names:
            # Test before rounding, which could carry a sensor's full scale beyond the range.
            step.flag_beyond(signal, variable.limits, flag)
            flag = Constant(0)
        signal = signal.centred().shifted(step.fineness.port_bits - math.ceil(width).bit_length())
    port = step.around(f"{variable.name}_in", signal, variable.limits, flag)
    if port.code.magnitude > 0xFFFF and not port.code.may_be(0):
        port = replace(port, code=port.code - port.code.low, offset=port.range[0])
    return step.named(f"{variable.name}_in", port)


def _output(step: Step, output: Output, design: Design, ports: dict[str, Fixed]) -> Fixed:
    form, given, error = design.form, [ports[name] for name in design.surface.input_names], design.accuracy.error
    if any(port.error for port in given):
        error += _error_from_inputs(step, design, [port.error for port in given])
    final = form.no_result is None and not output.clamp
    call = step.code.let(
        output.name if final else f"{output.name}_raw", Call(form.function, [port.code for port in given])
    )
    result = Fixed(call, form.scale, form.offset, error, sources_of(given) | {output.name})
    if form.no_result is not None:
        result = _or_fallback(step, output, result, form.no_result)
    if output.clamp:
        result = step.clamped(output.name, result, output.limits, step.flag(Status.SATURATED))
    step.store(output.name, "result", result)
    return result


def _error_from_inputs(step: Step, design: Design, errors: Sequence[float]) -> float:
    """What inexact inputs add to an output's error. This also states the bands in which they may add more."""
    sensitivity, names = design.sensitivity(errors, step.fineness.band_error), design.surface.input_names

    def contains(signals: Signals) -> Mask:
        return sensitivity.in_band(np.column_stack([signals[name] for name in names]))

    widths = zip(names, sensitivity.band_widths, strict=True)
    step.bands += [Band(design.surface.system.name, name, width, contains) for name, width in widths if width]
    return sensitivity.error


def _or_fallback(step: Step, output: Output, result: Fixed, no_result: int) -> Fixed:
    code, fallback = step.code, output.fallback_value
    # The spare code lies just beyond the others.
    low, high = result.code.low + (no_result == result.code.low), result.code.high - (no_result == result.code.high)
    found = replace(result, code=known(result.code, low, high) if low <= high else Constant(0))
    standby = found.constant(fallback)
    if (standby.error and found.code.magnitude < 2**13) or standby.code.magnitude > 2**WIDE_BITS:
        found = found.widened(abs(fallback - found.offset))
        standby = found.constant(fallback)
    held = step.memory.cell(output.name, "result", found, standby.code.low).slot if output.fallback.hold else None
    slot = code.variable(f"{output.name}_or_fallback", held.value if held else standby.code)
    with code.when(result.code.differs(no_result)):
        code.assign(slot, found.code)
    with code.otherwise():
        code.set_bits(step.status, step.flag(Status.NO_RULE))
    slot.fixed = True
    return replace(found, code=slot.value, error=max(found.error, standby.error))
