"""Profiles that come from a table in a file, or from an array."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats import TIME_UNITS, Table, is_time_name, name_and_unit, read_table, unit_in_header
from fuzzyctl.model import Address, finite, look_up, positive
from fuzzyctl.sim.scenarios.values import Series

MAX_POINTS = 10_000_000

_FORMS = ("steps", "ramps")
_KEYS = ("period", "start", "time_unit")
_FILE_KEYS = ("column", "time")


def with_series(written: Any, folder: Path, address: Address = ()) -> Any:
    """The tables as `written`, with a `Series` for each profile that names a file in a `folder` or is an array.

    Errors count from this `address`.
    """
    if isinstance(written, list) and len(address) == 1 and str(address[0]).lower() == "events":
        return [with_series(event, folder, (*address, k)) for k, event in enumerate(written)]
    if not isinstance(written, Mapping) or address in (("plant",), ("wiring",), ("goals",), ("tuning",), ("learning",)):
        return written
    # Nearer the top, "steps" is a signal's name or the resolution of a converter.
    is_value = len(address) >= (2 if address and str(address[0]).lower() in ("parameters", "setpoints") else 3)
    for form in _FORMS if is_value else ():
        source = written.get(form)
        if (
            isinstance(source, str | Path)
            or hasattr(source, "__array__")
            or (source is not None and "period" in written)
        ):
            return _series(written, form, folder, address)
    return {key: with_series(item, folder, (*address, key)) for key, item in written.items()}


def all_series(written: Any) -> Iterator[Series]:
    """Every `Series` in a scenario's tables as `written`."""
    if isinstance(written, Series):
        yield written
    elif isinstance(written, Mapping | list):
        for item in written.values() if isinstance(written, Mapping) else written:
            yield from all_series(item)


def _series(written: Mapping[str, Any], form: str, folder: Path, address: Address) -> Series:
    source = written[form]
    path = folder / source if isinstance(source, str | Path) else None
    for key in written:
        look_up(key, dict.fromkeys((form, *_KEYS, *(_FILE_KEYS if path else ()))), f"a key of '{form}'", *address, key)
    period = positive(written["period"], "the period", *address, "period") if "period" in written else None
    for key in sorted({"time", "time_unit"} & written.keys()) if period else ():
        raise FuzzyctlError(f"both period and {key} are given", "Keep one.", address=(*address, key))
    if path:
        times, values, unit = _from_file(path, written, address, (*address, form))
    else:
        (times, values), unit = _from_array(source, period is not None, (*address, form)), None
    unit = str(written.get("time_unit", unit or "s"))
    seconds = period or look_up(unit, TIME_UNITS, "a unit of time", *address, "time_unit")
    start = finite(written.get("start", 0.0), "the start", *address, "start")
    times = np.arange(len(values)) * seconds - start if times is None else (times - start) * seconds
    if len(falls := np.flatnonzero(np.diff(times) < 0)):
        cause = f"the time goes back in row {falls[0] + 2:,} of the values in {path.name if path else 'the array'}"
        raise FuzzyctlError(cause, "Put the rows in order, and keep to one run.", address=(*address, form))
    return Series(times, values, form == "ramps", path, (*address, form))


def _from_array(source: Any, has_period: bool, address: Address) -> tuple[Floats | None, Floats]:
    try:
        array = np.array(source, dtype=float)
    except (TypeError, ValueError):
        raise FuzzyctlError("the profile is not an array of numbers", "Give only numbers.", address=address) from None
    if array.ndim == 0 or array.shape[1:] != (() if has_period else (2,)) or not 1 <= len(array) <= MAX_POINTS:
        fix = f"Give up to {MAX_POINTS:,} rows of [time, value]; or only the values, with period = SECONDS."
        raise FuzzyctlError(f"the profile has shape {array.shape}", fix, address=address)
    if len(bad := np.argwhere(~np.isfinite(array))):
        cause = f"the profile has {array[tuple(bad[0])]} at index {bad[0, 0]}"
        raise FuzzyctlError(cause, "Give finite numbers.", address=address)
    return (None, array) if has_period else (array[:, 0], array[:, 1])


def _from_file(
    path: Path, written: Mapping[str, Any], address: Address, source: Address
) -> tuple[Floats | None, Floats, str | None]:
    """The times if the table has any, the values, and the unit that the times' header states."""
    if not path.is_file():
        fix = "Give its path from the scenario's folder."
        raise FuzzyctlError(f"there is no file '{path.name}' in {path.parent}", fix, address=source)
    table = read_table(path)
    time = None if "period" in written else _time_column(table, path, written, address)
    others = [k for k in range(table.label_columns + 1, len(table.names) + 1) if k != time]
    if "column" not in written and len(others) == 1:
        column = others[0]
    else:
        column = _position(table, path, written.get("column", address[-1]), (*address, "column"))
    read = table.numbers_with_gaps([column, time] if time else [column], max_rows=MAX_POINTS)
    if gap := read.first_gap:
        raise gap
    if not len(read.values):
        raise FuzzyctlError(f"{path.name} has no rows of values", "Add some.", address=source)
    if not time:
        return None, read.values[:, 0], None
    unit = None
    if not (table.is_time(time) or "time_unit" in written):
        try:
            unit = unit_in_header(*name_and_unit(table.title(time)))
        except FuzzyctlError as error:
            raise FuzzyctlError(
                error.cause, f"Add time_unit: one of {', '.join(TIME_UNITS)}.", address=source
            ) from None
    return read.values[:, 1], read.values[:, 0], unit


def _time_column(table: Table, path: Path, written: Mapping[str, Any], address: Address) -> int:
    if "time" in written:
        return _position(table, path, written["time"], (*address, "time"))
    found = [k for k, name in enumerate(table.names, 1) if table.is_time(k) or is_time_name(name)]
    if len(found) == 1 or (not table.has_header and len(table.names) == 2):
        return found[0] if found else 1
    fix = f'Add time = "…" with one of {", ".join(table.names[:24])}; or period = SECONDS for evenly spaced rows.'
    raise FuzzyctlError(f"{path.name} has {'several columns' if found else 'no column'} of times", fix, address=address)


def _position(table: Table, path: Path, column: Any, address: Address) -> int:
    """From 1. A missing column is the scenario's mistake, and so gets the scenario's line."""
    try:
        return table.position(str(column)) + 1
    except FuzzyctlError as error:
        fix = f"{error.fix} The key '{address[-1]}' names it."
        raise FuzzyctlError(error.cause.replace("the table", path.name), fix, address=address) from None
