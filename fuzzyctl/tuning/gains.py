"""Genes for single numbers: scaling factors, the gains and filters of other blocks, and the thresholds of modes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from fuzzyctl.model import (
    Address,
    Controller,
    Difference,
    Fallback,
    FuzzySystem,
    Integrator,
    LowPass,
    Modes,
    Operation,
    Output,
    Sum,
    Variable,
)
from fuzzyctl.tuning.genes import Number, Target
from fuzzyctl.tuning.selection import Parameter, Selection, mirrored, overlap, together


def scale_genes(variable: Variable, address: Address, name: str, selection: Selection) -> Iterator[Number]:
    """The range stretches about the signal's 0, or about its middle if 0 is not in it."""
    parameter = selection.offer(f"{name}.scale", "scales", variable.scale)
    if parameter.tuned:
        low, high = variable.limits
        pivot = 0.0 if low <= 0 <= high else (low + high) / 2
        targets = [Target((*address, "scale"))]
        if variable.offset != pivot:
            targets.append(Target((*address, "offset"), (variable.offset - pivot) / variable.scale, pivot))
        yield Number.sized(
            variable.scale, overlap([parameter.bounds, _above(variable.scale / 1000, parameter)]), targets
        )


def _above(least: float, parameter: Parameter) -> tuple[float, float] | None:
    """Narrows the user's bounds to what the model allows."""
    return parameter.bounds and (least, parameter.bounds[1])


def operation_genes(block: Operation, address: Address, selection: Selection, converts: bool) -> Iterator[Number]:
    def single(field: str, kind: str, usual: bool) -> Iterator[Number]:
        parameter = selection.offer(f"{block.name}.{field}", kind, getattr(block, field), usual=usual)
        least = _above(0.0, parameter) if kind == "filters" else None
        yield from _tied([(replace(parameter, bounds=overlap([parameter.bounds, least])), (*address, field))])

    match block:
        case Sum():
            yield from _sum_genes(block, address, selection, converts)
            yield from single("bias", "gains", usual=block.bias != 0 and not converts)
        case Integrator():
            yield from single("gain", "gains", usual=abs(block.gain) not in (0, 1))
        case LowPass() | Difference():
            yield from single("time_constant", "filters", usual=block.time_constant > 0)
        case Modes():
            yield from _mode_genes(block, address, selection)


def _sum_genes(block: Sum, address: Address, selection: Selection, converts: bool) -> Iterator[Number]:
    """A gain of ±1 is wiring. Gains of one size stay so, or Kp·setpoint − Kp·measurement would gain an offset."""
    by_size: defaultdict[object, list[tuple[Parameter, Address]]] = defaultdict(list)
    for k, (signal, gain) in enumerate(block.gains):
        wiring = abs(gain) in (0, 1)
        parameter = selection.offer(f"{block.name}.{signal}", "gains", gain, usual=not (wiring or converts))
        opposed = not wiring and any(other == -gain for _, other in block.gains)
        by_size[abs(gain) if opposed else signal].append((parameter, (*address, "gains", k, 1)))
    for members in by_size.values():
        yield from _tied(members)


def _mode_genes(block: Modes, address: Address, selection: Selection) -> Iterator[Number]:
    """0 and ±1 are flags, and 0.5 tests one. Guards that compare one signal with one size keep doing so."""
    members: defaultdict[object, list[tuple[Parameter, Address]]] = defaultdict(list)

    def offer(key: object, name: str, value: float | str, *place: str | int) -> None:
        if not isinstance(value, str):
            usual = abs(value) not in (0, 0.5, 1)
            parameter = selection.offer(f"{block.name}.thresholds.{name}", "thresholds", value, usual=usual)
            members[key or place].append((parameter, (*address, "modes", *place)))

    for m, mode in enumerate(block.modes):
        for k, (signal, value) in enumerate(mode.outputs):
            offer(None, f"{mode.name}.set.{signal}", value, m, "outputs", k, 1)
        for t, transition in enumerate(mode.transitions):
            name = f"{mode.name}.{transition.to}"
            offer(None, f"{name}.after", transition.after, m, "transitions", t, "after")
            for g, guard in enumerate(transition.when):
                key = (guard.signal, abs(guard.threshold)) if isinstance(guard.threshold, float) else None
                offer(key, f"{name}.{guard.signal}", guard.threshold, m, "transitions", t, "when", g, "threshold")
    for group in members.values():
        yield from _tied(group)


def _tied(members: list[tuple[Parameter, Address]]) -> Iterator[Number]:
    """One gene for numbers of the same size. A 0 has no size to go by, and needs bounds."""
    start = members[0][0].value
    same = [parameter.value == start for parameter, _ in members]
    bounds = overlap(p.bounds if own else mirrored(p.bounds, 0) for (p, _), own in zip(members, same, strict=True))
    if together([parameter for parameter, _ in members]) and (bounds[0] < bounds[1] if bounds else start != 0):
        targets = [Target(address, 1 if own else -1) for (_, address), own in zip(members, same, strict=True)]
        yield Number.sized(start, bounds, targets)


def with_stated_outputs(controller: Controller, scaled: set[str]) -> Controller:
    """States the ranges and fallbacks that follow from the scales of these fuzzy outputs.

    A tuned scale then changes the gain, but neither what the actuator can be sent nor what it gets on a fault.
    """

    def stated(output: Output) -> Output:
        low, high = output.limits
        moves = output.name in scaled and output.fallback.value is None and low != -high and low <= 0 <= high
        return replace(output, fallback=Fallback(output.fallback_value, output.fallback.hold)) if moves else output

    blocks = [
        replace(block, outputs=tuple(map(stated, block.outputs))) if isinstance(block, FuzzySystem) else block
        for block in controller.blocks
    ]
    bounded = {o.name for system in controller.systems for o in system.outputs if o.name in scaled and _keeps_range(o)}
    signals = [replace(s, range=controller.limits(s.name)) if s.name in bounded else s for s in controller.outputs]
    return replace(controller, blocks=tuple(blocks), outputs=tuple(signals))


def _keeps_range(output: Output) -> bool:
    low, high = output.range
    inside = all(term.shape == "constant" and low <= term.parameters[0] <= high for term in output.terms)
    return output.clamp or output.reads == "area" or (inside and output.defuzzifier.name != "weighted-sum")
