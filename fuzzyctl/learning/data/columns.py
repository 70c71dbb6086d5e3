"""Data in any of the forms that users bring, behind the interface of a table read from a file."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fuzzyctl.errors import FuzzyctlError, suggest
from fuzzyctl.formats import Table, read_table
from fuzzyctl.learning.data.rows import Array

Data = Any
"""A table's path, a mapping or data frame of columns, a 2-D array with the target last, or a pair (inputs, targets)."""

Column = str | int
"""A name, or a position from 1."""


class Columns:
    """Columns in memory."""

    def __init__(self, names: Sequence[str], columns: Sequence[NDArray[Any]], has_header: bool, targets: int = 1):
        self.names, self.has_header, self._columns = tuple(names), has_header, columns
        #: How many of the last columns are the targets, unless the user names others.
        self.targets = targets
        for name, column in zip(names, columns, strict=True):
            if column.ndim != 1:
                raise FuzzyctlError(f"'{name}' is not one column", "Give one value for each row.")
            if len(column) != len(columns[0]):
                cause = f"'{name}' has {len(column):,} rows, but '{names[0]}' has {len(columns[0]):,}"
                raise FuzzyctlError(cause, "Give every column the same rows.")

    def position(self, column: Column) -> int:
        if column in self.names:
            return self.names.index(column)
        if str(column).isdecimal() and 1 <= int(column) <= len(self.names):
            return int(column) - 1
        raise FuzzyctlError(f"there is no column '{column}'", suggest(str(column), self.names))

    def is_text(self, column: Column) -> bool:
        return self._columns[self.position(column)].dtype.kind in "OSU"

    def labels(self, column: Column) -> NDArray[np.str_]:
        values = self._columns[self.position(column)]
        return np.array(["" if value is None or value != value else str(value) for value in values.tolist()])

    def numbers(self, columns: Sequence[Column]) -> Array:
        return np.column_stack([self._numbers(self.position(column)) for column in columns])

    def _numbers(self, position: int) -> Array:
        name, values = self.names[position], self._columns[position]
        if values.dtype.kind == "c":
            raise FuzzyctlError(f"the column '{name}' is complex", "Give its real and imaginary parts as two columns.")
        try:
            numbers = np.asarray(values, dtype=float)
        except (TypeError, ValueError):
            numbers = np.array([_number(value) for value in values])
        if not (finite := np.isfinite(numbers)).all():
            row = int(finite.argmin())
            cause = f"row {row + 1:,} of the column '{name}' is {values[row : row + 1].tolist()[0]!r}"
            raise FuzzyctlError(cause, "Give numbers without NaN or inf: fill the value in, or drop the row or column.")
        return numbers


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return np.nan


def open_columns(data: Data) -> Table | Columns:
    if isinstance(data, str | os.PathLike):
        return read_table(data)
    if isinstance(data, tuple) and len(data) == 2:
        if data[1] is None:
            raise FuzzyctlError("y should be a 1d array of targets, but is None", "Give a target for each row.")
        (names, inputs), (target_names, targets) = _split(data[0]), _split(data[1])
        unnamed = ["y"] if len(targets) == 1 else [f"y{k + 1}" for k in range(len(targets))]
        everything = [*(names or (f"x{k + 1}" for k in range(len(inputs)))), *(target_names or unnamed)]
        return Columns(everything, inputs + targets, bool(names), len(targets))
    names, columns = _split(data)
    return Columns(names or [*(f"x{k}" for k in range(1, len(columns))), "y"], columns, bool(names))


def _split(data: Any) -> tuple[list[str], list[NDArray[Any]]]:
    """The names, if there are any, and the columns."""
    if hasattr(data, "toarray"):
        raise FuzzyctlError("the rows are a sparse matrix", "Give its toarray().")
    if isinstance(data, Mapping) or hasattr(data, "columns"):
        keys = list(getattr(data, "columns", data))
        names = keys if all(isinstance(key, str) for key in keys) else []
        columns = [_array(data[key]) for key in keys]
    else:
        array, name = _array(data), getattr(data, "name", None)
        if array.ndim not in (1, 2):
            cause = f"cannot read rows from this {type(data).__name__} of {array.ndim} dimensions"
            raise FuzzyctlError(cause, "Give a file, a mapping of columns, or an array with a row for each sample.")
        names, columns = [name] if isinstance(name, str) else [], list(np.atleast_2d(array.T))
    if not columns or not columns[0].size:
        raise FuzzyctlError("the data are empty", "Give rows of inputs and a target.")
    return names, columns


def _array(values: Any) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except ValueError:
        raise FuzzyctlError("the rows differ in length", "Give every row a value for each column.") from None
