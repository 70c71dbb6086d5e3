"""The scaling factors of fuzzy variables, and the physical ranges within which they keep the sets."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

from fuzzyctl.engine import written_ranges
from fuzzyctl.model import (
    Address,
    Controller,
    Fallback,
    FuzzySystem,
    Output,
    Range,
    Variable,
)
from fuzzyctl.parameters.gains import WIDEST_RATIO, ratio_bounds
from fuzzyctl.parameters.parameter import Collector, Member, ModelNumber, round_down

_ANY = -math.inf, math.inf


def add_scale(
    found: Collector, system: FuzzySystem, variable: Variable, address: Address, physical: Mapping[str, Range]
) -> None:
    """Add a variable's scale. Its range stretches about the signal's 0, or about its middle if it does not hold 0."""
    low, high = variable.limits
    pivot = 0.0 if low <= 0 <= high else (low + high) / 2
    least, most = ratio_bounds(variable.scale) or _ANY
    if found.readable:
        floor, ceiling = physical.get(variable.name, _ANY)
        # A quantity whose sets all lie on one side of 0, such as a mass, is taken to have that sign.
        floor, ceiling = max(floor, 0.0) if low >= 0 else floor, min(ceiling, 0.0) if high <= 0 else ceiling
        room = min((limit - pivot) / (end - pivot) for limit, end in ((floor, low), (ceiling, high)) if end != pivot)
        if room * variable.scale < most:
            most = max(round_down(room * variable.scale, 3), variable.scale) if room > 1 else variable.scale
        # Where an output's range keeps its scale from growing, the same gain has to come from the inputs.
        if not isinstance(variable, Output) and any(output.name in physical for output in system.outputs):
            least = round_down(least / WIDEST_RATIO, 3)
    offset = ModelNumber((*address, "offset"), (variable.offset - pivot) / variable.scale, pivot)
    found.add(
        [Member(found.offer(f"{system.name}.{variable.name}.scale", "scales", variable.scale), [(*address, "scale")])],
        usual=(least, most),
        valid=(variable.scale / 1000, math.inf),
        followers=[offset] if variable.offset != pivot else [],
    )


def physical_ranges(controller: Controller, inputs: Mapping[str, Range]) -> dict[str, Range]:
    """The values that each signal can take, as far as they follow from the inputs' ranges and the blocks."""
    ranges = {signal.name: signal.range or inputs.get(signal.name, _ANY) for signal in controller.inputs}
    for block in controller.blocks:
        if isinstance(block, FuzzySystem):
            ranges |= {output.name: output.limits for output in block.outputs}
        else:
            # An end that was rounded outwards by a bit is the round number itself.
            found = written_ranges(block, ranges, controller.sample_time)
            ranges |= {name: (float(f"{low:.14g}"), float(f"{high:.14g}")) for name, (low, high) in found.items()}
    # A fuzzy output's own sets are what its scale moves, so only a range stated elsewhere can hold them.
    stated = {signal.name: signal.range for signal in controller.outputs if signal.range}
    own = {output.name for system in controller.systems for output in system.outputs}
    ranges = {name: span for name, span in ranges.items() if name not in own or name in controller.output_names}
    return ranges | stated


def with_stated_outputs(controller: Controller, free: Iterable[Address]) -> Controller:
    """States the ranges and fallbacks that would otherwise follow from the output scales among these addresses.

    A new scale then changes the gain, but neither what the actuator can be sent nor what it gets on a fault.
    """
    scales = {address for address in free if address[-1] == "scale"}
    blocks, bounded = list(controller.blocks), set()
    for b, block in enumerate(blocks):
        if isinstance(block, FuzzySystem):
            scaled = [o for v, o in enumerate(block.outputs) if ("blocks", b, "outputs", v, "scale") in scales]
            blocks[b] = replace(block, outputs=tuple(_with_fallback(o) if o in scaled else o for o in block.outputs))
            bounded |= {output.name for output in scaled if _stays_in_range(output)}
    signals = [replace(s, range=controller.limits(s.name)) if s.name in bounded else s for s in controller.outputs]
    return replace(controller, blocks=tuple(blocks), outputs=tuple(signals))


def _with_fallback(output: Output) -> Output:
    """The default fallback is the middle of the range, which moves with the scale unless that is the pivot."""
    low, high = output.limits
    moves = output.fallback.value is None and low != -high and low <= 0 <= high
    return replace(output, fallback=Fallback(output.fallback_value, output.fallback.hold)) if moves else output


def _stays_in_range(output: Output) -> bool:
    low, high = output.range
    inside = all(term.shape == "constant" and low <= term.parameters[0] <= high for term in output.terms)
    return output.clamp or output.reads == "area" or (inside and output.defuzzifier.name != "weighted-sum")
