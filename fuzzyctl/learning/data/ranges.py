"""The range of each input and target: as the user states it, as the starting controller has it, or as the rows span."""

from collections.abc import Mapping

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.data.rows import Array, axis, extent
from fuzzyctl.learning.data.samples import Samples
from fuzzyctl.model import FuzzySystem, Output, Range, Variable
from fuzzyctl.model.checks import look_up, ordered

_NOISE = 1e-13
"""Values closer than this share of their size differ only by rounding."""
_NOTABLE = 0.005
"""How far beyond a range, as a share of it, a row is worth a note."""
_LARGEST = 1e150
_GLITCH_GAP, _ENOUGH_ROWS = 10, 30


def stated_ranges(ranges: Mapping[str, Range] | None, samples: Samples) -> dict[str, Range]:
    names = {name.casefold(): name for name in samples.inputs + samples.targets}
    return {
        look_up(name.casefold(), names, "an input or a target"): ordered(ends, f"the range of '{name}'")
        for name, ends in (ranges or {}).items()
    }


def axis_for(
    name: str, samples: Samples, stated: Mapping[str, Range], margin: float, start: FuzzySystem | None = None
) -> Variable:
    known = start.variables[name] if start else None
    if name in stated:
        return axis(name, stated[name], unit=known.unit if known else "")
    if known:
        (low, high), column = known.limits, samples.column(name)
        if isinstance(known, Output) and known.reads != "area" and not known.clamp:
            # A Sugeno output is free to leave the range that it states.
            low, high = min(low, column.min()), max(high, column.max())
        return axis(name, (low, high), unit=known.unit)
    is_target = name in samples.targets
    limits = _spanned(name, samples.column(name), is_target)
    if not (samples.classes and is_target):
        _refuse_glitches(name, samples.column(name))
    # An output gets no margin: it may drive an actuator whose limits the log shows.
    return axis(name, limits, 0.0 if is_target else margin)


def _refuse_glitches(name: str, column: Array) -> None:
    """A few values far from all others, such as a logger's 9999, would squeeze the rest into one set."""
    if len(column) < _ENOUGH_ROWS:
        return
    ordered_values, few = np.sort(column), max(len(column) // 200, 1)
    low, high = ordered_values[few], ordered_values[-1 - few]
    gaps = np.diff(ordered_values)
    if high > low and gaps.max() > _GLITCH_GAP * (high - low):
        row = int(column.argmin() if gaps.argmax() < few else column.argmax())
        cause = f"the column '{name}' is {column[row]:g} in row {row + 1:,}, and nearly always {low:.4g} to {high:.4g}"
        raise FuzzyctlError(cause, "Remove such rows if they are faults. Otherwise state the column's range.")


def _spanned(name: str, column: Array, is_target: bool) -> Range:
    size = float(np.abs(column).max())
    if size > _LARGEST or 0 < size < 1 / _LARGEST:
        raise FuzzyctlError(f"the column '{name}' reaches {size:g}", "Mend that value, or use other units.")
    if np.ptp(column) <= _NOISE * size:
        rows = "1 sample" if len(column) == 1 else f"all {len(column):,} rows"
        way_out = "Name another target" if is_target else "List the inputs without it"
        raise FuzzyctlError(f"the column '{name}' is {column[0]:g} in {rows}", f"{way_out}, or state its range.")
    return extent(column)


def widened(variable: Variable, column: Array) -> Variable:
    """The axis, or a wider one if these values lie beyond its [-1, 1]."""
    ends = variable.offset - variable.scale, variable.offset + variable.scale
    slack = 1e-9 * variable.scale
    if ends[0] - slack <= column.min() and column.max() <= ends[1] + slack:
        return variable
    return axis(variable.name, _spanned(variable.name, np.append(column, ends), False), variable.range[1] - 1)


def beyond(variable: Variable, column: Array, rows: str = "rows") -> str | None:
    """A note, if some of the rows lie outside the range, where the rules cannot follow them."""
    low, high = variable.limits
    excess = np.maximum(low - column, column - high) / (high - low)
    if (excess > _NOTABLE).any():
        count = np.count_nonzero(excess > 1e-9)
        where = f"in {count:,} of {len(column):,} {rows}"
        return (
            f"'{variable.name}' is outside its range, {low:g} to {high:g}, {where}. To reach them, state a wider one."
        )
    return None
