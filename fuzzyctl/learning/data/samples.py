"""Choosing the inputs and targets among the columns, and refusing data that cannot be fitted."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fuzzyctl.errors import FuzzyctlError, suggest
from fuzzyctl.formats import Table
from fuzzyctl.learning.data.columns import Column, Columns, Data, open_columns
from fuzzyctl.learning.data.rows import Array, Integers, Rows, scaled
from fuzzyctl.model import Controller, Variable

MAX_INPUTS = 100
MAX_CLASSES = 100

_CLOCKS = {"time", "timestamp", "datetime", "date", "elapsed", "millis", "index", "sample", "step", "column", "unnamed"}
"""First words of names. The last two are those of a row number whose header is empty."""
_SHORT_CLOCK = re.compile(r"t([\W_]+m?s\W*)?")
"""Such as t, t_ms and t [s], but not T or t_in, which may be temperatures."""


@dataclass(frozen=True)
class Samples:
    inputs: tuple[str, ...]
    targets: tuple[str, ...]
    #: (rows, inputs) and (rows, targets), in the signals' units.
    x: Array
    y: Array
    #: Where the inputs and then the targets were found: their names, and their positions from 1.
    sources: tuple[tuple[str, int], ...]
    #: For a classifier, the number that stands for each class in `y`, in rising order.
    classes: Mapping[str, float] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: slice | Integers) -> Self:
        return replace(self, x=self.x[rows], y=self.y[rows])

    def followed_by(self, other: Self, most: int) -> Self:
        """The last `most` rows of both."""
        x, y = np.vstack([self.x, other.x[-most:]]), np.vstack([self.y, other.y[-most:]])
        return replace(self, x=x[-most:], y=y[-most:])

    def column(self, name: str) -> Array:
        return self.x[:, self.inputs.index(name)] if name in self.inputs else self.y[:, self.targets.index(name)]

    def columns(self, names: Sequence[str]) -> Array:
        return self.x if tuple(names) == self.inputs else np.column_stack([self.column(name) for name in names])

    def rows(self, inputs: Sequence[Variable], output: Variable, threads: int | None = None) -> Rows:
        """Scaled by these axes, for one target."""
        y = self.column(output.name)
        if self.classes:
            y = np.searchsorted(list(self.classes.values()), y).astype(float)
        else:
            y = (y - output.offset) / output.scale
        return Rows(scaled(inputs, self.columns([axis.name for axis in inputs])), y, threads)

    def more(self, data: Data) -> Self:
        """The same columns of other data: by name if it has a header, else by position."""
        with blamed_on(data):
            table, count = open_columns(data), len(self.inputs)
            wanted: list[Column] = [name if table.has_header else position for name, position in self.sources]
            if isinstance(table, Columns) and not table.has_header:
                if len(table.names) != len(wanted):
                    cause = f"these rows have {len(table.names)} columns of inputs and targets, not {len(wanted)}"
                    raise FuzzyctlError(cause, f"Give {', '.join(self.inputs + self.targets)}.")
                wanted = list(table.names)
            elif isinstance(data, tuple):
                wanted[count:] = table.names[-len(self.targets) :]
            x = table.numbers(wanted[:count])
            y = _class_numbers(table, wanted[-1], self.classes) if self.classes else table.numbers(wanted[count:])
        return replace(self, x=x, y=y)


@contextmanager
def blamed_on(data: Data) -> Iterator[None]:
    """Name the file in any error, if the data came from one."""
    try:
        yield
    except FuzzyctlError as error:
        raise error.at(data if isinstance(data, str | os.PathLike) else None) from None


def read_samples(
    data: Data,
    inputs: Column | Sequence[Column] | None,
    target: Column | Sequence[Column] | None,
    start: Controller | None = None,
    classifies: bool = False,
) -> Samples:
    """`inputs` and `target` choose among named columns, and give their names to those of bare arrays."""
    with blamed_on(data):
        table = open_columns(data)
        inputs, targets = _listed(inputs), _listed(target)
        if isinstance(table, Columns):
            _name_arrays(table, inputs, targets, paired=isinstance(data, tuple))
        written, target_names = _targets(table, targets, start)
        read, input_names, notes = _inputs(table, inputs, written, target_names, start)
        _check_choice(table, read, written, input_names + target_names, classifies)
        x = table.numbers([position + 1 for position in read])
        classes = _classes(table, written[0] + 1) if classifies else {}
        y = _class_numbers(table, written[0] + 1, classes) if classes else table.numbers([p + 1 for p in written])
    sources = tuple((table.names[position], position + 1) for position in read + written)
    return Samples(tuple(input_names), tuple(target_names), x, y, sources, classes, tuple(notes))


def _listed(columns: Column | Sequence[Column] | None) -> list[Column]:
    return [] if columns is None else [columns] if isinstance(columns, str | int) else list(columns)


def _name_arrays(table: Columns, inputs: list[Column], targets: list[Column], paired: bool) -> None:
    names, count = list(table.names), table.targets if paired else max(len(targets), 1)
    parts = [(inputs, slice(-count), "inputs", not table.has_header)]
    parts.append((targets, slice(-count, None), "targets", paired or not table.has_header))
    for given, place, what, bare in parts:
        if bare and given and all(isinstance(name, str) and name not in table.names for name in given):
            if len(given) != len(names[place]):
                cause = f"there are {len(given)} names for {len(names[place])} columns of {what}"
                raise FuzzyctlError(cause, "Give one name for each.")
            names[place] = map(str, given)
    table.names = tuple(names)


def _targets(table: Table | Columns, targets: list[Column], start: Controller | None) -> tuple[list[int], list[str]]:
    """Positions, and the names of the outputs that they become."""
    systems = start.systems if start else ()
    outputs = [name for system in systems for name in system.writes]
    found = _found(table, outputs)
    # Of chained systems, the last is the one to fit: what it reads are its inputs.
    read = {name for system in systems if set(system.writes) & set(found.values()) for name in system.reads}
    positions = [table.position(column) for column in targets] or [k for k, name in found.items() if name not in read]
    positions = positions or list(range(len(table.names)))[-(table.targets if isinstance(table, Columns) else 1) :]
    names = [
        _name(table, position, "y" if len(positions) == 1 else f"y{k + 1}") for k, position in enumerate(positions)
    ]
    if start is None:
        return positions, names
    if not outputs:
        raise FuzzyctlError(f"the controller '{start.name}' has no fuzzy system", "Start from one that has.")
    if all(position in found for position in positions):
        return positions, [found[position] for position in positions]
    if len(names) != len(outputs):
        cause = f"the controller has no fuzzy output named like the target {', '.join(names)}"
        raise FuzzyctlError(cause, f"Name the target column after one of: {', '.join(outputs)}.")
    return positions, outputs


def _inputs(
    table: Table | Columns, inputs: list[Column], written: list[int], targets: list[str], start: Controller | None
) -> tuple[list[int], list[str], list[str]]:
    """Positions, the names of the inputs that they become, and notes."""
    positions = [table.position(column) for column in inputs] or [
        k for k in range(len(table.names)) if k not in written
    ]
    if start:
        systems = [system for system in start.systems if set(system.writes) & set(targets)]
        needed = list(dict.fromkeys(name for system in systems for name in system.reads))
        found = {position: name for position, name in _found(table, needed).items() if position in positions}
        if len(found) == len(needed):
            return list(found), needed, []
        if len(positions) != len(needed) or (table.has_header and not inputs):
            missing = next(name for name in needed if name not in found.values())
            fix = f"Name a column so, or list as inputs the columns that stand for {', '.join(needed)}, in that order."
            raise FuzzyctlError(f"no column is named like the controller's input '{missing}'", fix)
        return positions, needed, []
    clocks = [] if inputs else [position for position in positions if _is_clock(table, position)]
    if len(clocks) == len(positions):
        clocks = []
    notes = [f"'{table.names[k]}' only counts up, and was left out. To use it, list the inputs." for k in clocks]
    positions = [position for position in positions if position not in clocks]
    return positions, [_name(table, position, f"x{position + 1}") for position in positions], notes


def _found(table: Table | Columns, names: Sequence[str]) -> dict[int, str]:
    """The columns that are named like these signals, by position."""
    found = {}
    for name in names:
        with suppress(FuzzyctlError):
            found[table.position(name)] = name
    return found


def _name(table: Table | Columns, position: int, otherwise: str) -> str:
    return table.names[position] if table.has_header or isinstance(table, Columns) else otherwise


def _is_clock(table: Table | Columns, position: int) -> bool:
    """A log's time stamp: rules that read it would fit the log, and nothing after it."""
    name = table.names[position]
    first_word = re.findall(r"[^\W\d_]+", name.casefold())[:1]
    named_so = _CLOCKS.intersection(first_word) or _SHORT_CLOCK.fullmatch(name)
    if not table.has_header or not named_so or table.is_text(position + 1):
        return False
    steps = np.diff(table.numbers([position + 1])[:, 0])
    return bool((steps >= 0).all() and (steps > 0).mean() > 0.5) if len(steps) else False


def _check_choice(table: Table | Columns, read: list[int], written: list[int], names: list[str], classes: bool) -> None:
    if not read:
        raise FuzzyctlError("there is no input column", "Give one or more columns of inputs, and then the target.")
    if len(read) > MAX_INPUTS:
        raise FuzzyctlError(
            f"{len(read):,} inputs are beyond the limit of {MAX_INPUTS}", "List the inputs that matter."
        )
    if classes and len(written) > 1:
        raise FuzzyctlError("a classifier has one target", "Name the column of classes.")
    for position, name in zip(read + written, names, strict=True):
        if (read + written).count(position) > 1 or names.count(name) > 1:
            raise FuzzyctlError(f"the column '{name}' occurs twice among the inputs and targets", "Use each name once.")
    for position in read if classes else read + written:
        if isinstance(table, Table) and table.is_text(position + 1):
            fix = (
                "List the inputs without it." if position in read else "Name another target, or classify with nefclass."
            )
            raise FuzzyctlError(f"the column '{table.names[position]}' holds text, not numbers", fix)


def _classes(table: Table | Columns, column: Column) -> dict[str, float]:
    """Numbered classes keep their numbers; named ones are numbered from 0 in alphabetical order."""
    if table.is_text(column):
        classes = {str(name): float(k) for k, name in enumerate(np.unique(table.labels(column))) if name}
    else:
        classes = {f"class_{number:.15g}": float(number) for number in np.unique(table.numbers([column]))}
    if not 2 <= len(classes) <= MAX_CLASSES:
        cause = f"the target '{table.names[table.position(column)]}' has {len(classes):,} different values"
        raise FuzzyctlError(cause, f"Give 2 to {MAX_CLASSES} classes. For a continuous target, use another method.")
    return classes


def _class_numbers(table: Table | Columns, column: Column, classes: Mapping[str, float]) -> Array:
    if not table.is_text(column):
        return table.numbers([column])
    names, firsts, which = np.unique(table.labels(column), return_index=True, return_inverse=True)
    for name, row in zip(names.tolist(), firsts, strict=True):
        if name not in classes:
            cause = f"row {row + 1:,} has " + (f"the unknown class '{name}'" if name else "no class")
            raise FuzzyctlError(cause, suggest(name, classes))
    return np.array([classes[name] for name in names])[which, None]
