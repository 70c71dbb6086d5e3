"""The table form: the surface at the crossings of a grid, interpolated along each input in turn."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzyctl.firmware.codes import Coding
from fuzzyctl.firmware.fixed_point import Body, Call, Function, Slot, Table, Value, known, minimum, parameter
from fuzzyctl.firmware.fixed_point.routines import interpolate
from fuzzyctl.firmware.forms.axes import Place, first_of, is_even, locate
from fuzzyctl.firmware.forms.grids import Grid
from fuzzyctl.firmware.forms.surface import Form, Surface

_STEPS = {8: 254, 16: 32760, 32: 32760 << 8}
"""Between the least and the greatest node; 32760 has exact halves and thirds. The next code marks a hole."""


@dataclass(frozen=True)
class _Axis:
    name: str
    place: Place
    #: From a node to the next along this input.
    stride: int


def rounding_error(surface: Surface, bits: int) -> float:
    """About what the nodes' word size and the interpolation's rounding add to a grid's own error."""
    return surface.span * (0.5 / _STEPS[bits] + len(surface.ports) / 2 / _STEPS[16])


def table_form(surface: Surface, grid: Grid, bits: int) -> Form:
    low, high = min(surface.reach[0], np.nanmin(grid.nodes, initial=np.inf)), surface.reach[1]
    high = max(high, np.nanmax(grid.nodes, initial=-np.inf))
    coding = Coding.spanning((low, high if surface.moves else max(high, low + surface.span)), _STEPS[bits])
    codes = np.clip(np.rint(coding.code(grid.nodes)), coding.min_code, coding.max_code) - coding.min_code
    hole = coding.count
    shape = " x ".join(str(len(knots)) for knots in grid.knots)
    comment = f"{surface.output.name} on a grid of {shape} over {', '.join(surface.input_names)}: "
    comment += f"{coding.value(coding.min_code):.7g} + {coding.scale:.7g} * node."
    comment += f" At {hole}, no rule fires." * surface.has_holes
    table = Table(f"{surface.output.name}_nodes", np.nan_to_num(codes, nan=hole), comment)

    code, parameters = Body(), surface.parameters()
    code.comment("The cell of the grid that holds the inputs, and how far through it they lie.")
    axes = [
        _Axis(slot.name, locate(code, slot.name, slot.value, knots, bits), math.prod(grid.nodes.shape[number + 1 :]))
        for number, (slot, knots) in enumerate(zip(parameters, grid.knots, strict=True))
    ]
    first = first_of(code, [(axis.place, axis.stride) for axis in axes])
    gain = 256 if bits == 8 else 1

    def interpolated() -> Value:
        code.comment("Interpolate along one input after another.")
        point = code.let("point", _blend(code, table, first, axes, bits))
        # Next to a hole whose edge follows no grid line, the hole's own code weighs on the point.
        return minimum(point, (coding.count - 1) * gain) + coding.min_code * gain

    result, no_result = surface.unless_uncovered(code, table[first].differs(hole), interpolated)
    function = code.function(f"look_up_{surface.output.name}", f"{surface.title}, from a table.", parameters, result)
    spacing = "even" if all(map(is_even, grid.knots)) else "uneven"
    description = f"{bits}-bit table, {shape}, {spacing}"
    return Form("table", description, function, coding.scale / gain, coding.offset, no_result, grid=grid, nodes=table)


def _blend(code: Body, table: Table, first: Value, axes: Sequence[_Axis], bits: int) -> Value:
    """One or two inputs are written out, for speed. Each further one is a loop around them, for size."""
    *outer, last = axes
    if not outer:
        return _along_row(code, table, first, last.place, bits)
    if len(outer) == 1:
        return _across_rows(code, first, outer[0], lambda at: _along_row(code, table, at, last.place, bits))
    plane = _plane_function(table, outer[-1], last, bits)

    def blended(at: Value, around: Sequence[_Axis]) -> Value:
        if not around:
            return Call(plane, (at, outer[-1].place.fraction, last.place.fraction))
        axis, span = around[0], (0, table.high << 8 * (bits == 8))
        lower, upper = (code.variable(f"{axis.name}_{side}", 0, span) for side in ("lower", "upper"))
        with code.repeat(f"{axis.name}_side", 2) as side:
            code.assign(lower, upper.value)
            code.assign(upper, blended(at + side * axis.stride, around[1:]))
        return interpolate(lower.value, upper.value, axis.place.fraction_q16)

    return blended(first, axes[:-2])


def _along_row(code: Body, table: Table, at: Value, place: Place, bits: int) -> Value:
    if bits > 8:
        return interpolate(table[at], table[at + 1], place.fraction)
    start, end = code.let("start", table[at]), code.let("end", table[at + 1])
    share = code.let("share", place.fraction >> place.bits - 8)
    # The two shares add up to 256.
    rest = code.let("rest", known((start << 8) - start * share, 0))
    return known(rest + end * share, 0, table.high << 8)


def _across_rows(code: Body, at: Value, rows: _Axis, along_row: Callable[[Value], Value]) -> Value:
    lower = code.let("lower", along_row(at))
    upper = code.let("upper", along_row(code.let("next", at + rows.stride)))
    return interpolate(lower, upper, rows.place.fraction_q16)


def _fraction(name: str, place: Place) -> Slot:
    return parameter(name, 0, (1 << place.bits) - 1)


def _row_function(table: Table, place: Place, bits: int) -> Function:
    code, at, across = Body(), parameter("at", 0, table.entries.size - 2), _fraction("across", place)
    point = _along_row(code, table, at.value, replace(place, fraction=across.value), bits)
    return code.function(f"{table.name}_row", "Interpolate along the last input.", (at, across), point)


def _plane_function(table: Table, rows: _Axis, columns: _Axis, bits: int) -> Function:
    code, at = Body(), parameter("at", 0, table.entries.size - rows.stride - 2)
    down, across = _fraction("down", rows.place), _fraction("across", columns.place)
    row, own = _row_function(table, columns.place, bits), replace(rows, place=replace(rows.place, fraction=down.value))
    point = _across_rows(code, at.value, own, lambda start: Call(row, (start, across.value)))
    return code.function(f"{table.name}_plane", "Interpolate along the last two inputs.", (at, down, across), point)
