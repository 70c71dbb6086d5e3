"""Tables in files, read as people and boards save them."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from fuzzyctl.arrays import Floats
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike
from fuzzyctl.formats.tables.cells import CellKind
from fuzzyctl.formats.tables.chunks import STAMPS, Chunks
from fuzzyctl.formats.tables.columns import Column, NamedColumns
from fuzzyctl.formats.tables.gaps import NumbersWithGaps
from fuzzyctl.formats.tables.layout import find_layout
from fuzzyctl.formats.tables.source import Source

_MISSING_LABEL = re.compile(r"NA|#?N/A|n/a|NaN|nan|NULL|\?")
"""Fewer words than those for a missing number, since "none" or "error" may well be a class."""


def read_table(path: PathLike) -> "Table":
    """Open a table. Of a text file, only the first lines are read until its values are asked for.

    Args:
        path: A text file such as a CSV file or a serial log, or a workbook.
    """
    return Table(path)


class Table(NamedColumns):
    """A table in a file. Its methods take a column as a name in any letter case, or as a position from 1.

    Args:
        path: The file.
    """

    def __init__(self, path: PathLike) -> None:
        self.path, self._source = path, Source(path)
        try:
            self._layout = find_layout(self._source.first_lines())
        except FuzzyctlError as error:
            raise error.at(path) from None
        header = self._layout.header or ("",) * len(self._layout.kinds)
        self.names = tuple(name or f"column {position}" for position, name in enumerate(header, 1))
        self.has_header = self._layout.header is not None
        self.has_stamps = self._layout.dialect.has_stamps
        self.label_columns = self._layout.label_columns

    def check_header(self) -> None:
        """Raise an error if there is a header that does not match the rows, so that only positions can be trusted."""
        if count := self._layout.mismatched_names:
            cause = f"the header has {count} names, but the rows have {len(self.names)} cells"
            raise FuzzyctlError(cause, "Give every column a name, or choose columns by position.", file=self.path)

    def title(self, column: Column) -> str:
        """The column's name, followed in brackets by any unit that its cells or a second row of the header give.

        Args:
            column: The column.
        """
        position = self.position(column)
        unit = "".join(self._layout.header_units[position : position + 1]).strip("()[]-")
        name, unit = self.names[position], unit or self._layout.cell_units[position]
        return f"{name} ({unit})" if unit and not name.endswith((f"({unit})", f"[{unit}]")) else name

    def is_text(self, column: Column) -> bool:
        """Whether the column holds words that cannot be read as numbers.

        Args:
            column: The column.
        """
        return self._layout.kinds[self.position(column)] is CellKind.TEXT

    def has_words(self, column: Column) -> bool:
        """Whether the column holds words, even such as ON and OFF, which can also be read as numbers.

        Args:
            column: The column.
        """
        return self._layout.kinds[self.position(column)] in (CellKind.TEXT, CellKind.SWITCH, CellKind.QUANTITY)

    def is_time(self, column: Column) -> bool:
        """Whether the column holds clock times or dates, which are read as seconds from its first row.

        Args:
            column: The column.
        """
        return self._layout.kinds[self.position(column)] is CellKind.TIME

    def is_percentage(self, column: Column) -> bool:
        """Whether the cells are like 50%, which is read as 50, but which a spreadsheet writes for 0.5.

        Args:
            column: The column.
        """
        return self._layout.cell_units[self.position(column)] == "%" and not self._layout.dialect.labels

    def numbers(self, columns: Iterable[Column] | None = None, *, finite: bool = True) -> Floats:
        """The values as an array of (rows, columns). A missing value is an error.

        Args:
            columns: The columns to read. By default all are read.
            finite: Whether NaN and inf are errors too.
        """
        positions = self._positions(columns)
        return np.concatenate([np.empty((0, len(positions))), *self.chunks([k + 1 for k in positions], finite=finite)])

    def chunks(self, columns: Iterable[Column] | None = None, *, finite: bool = True) -> Chunks:
        """The values of `numbers`, some thousand rows at a time.

        Args:
            columns: The columns to read. By default all are read.
            finite: Whether NaN and inf are errors.
        """
        return Chunks(self._source, self._layout, self._positions(columns), "nothing" if finite else "not finite")

    def numbers_with_gaps(
        self, columns: Iterable[Column], *, damaged: bool = False, stamps: bool = False, max_rows: int | None = None
    ) -> NumbersWithGaps:
        """The values, with NaN where a cell is empty, says something like "n/a", or is not finite.

        Args:
            columns: The columns to read.
            damaged: Whether a cell or a row that cannot be read is a gap too, and not an error.
            stamps: Whether to add a last column with the seconds that the serial terminal's time stamps give.
            max_rows: The most rows that the table may have. By default there is no limit.
        """
        positions = self._positions(columns) + ([STAMPS] if stamps else [])
        chunks = Chunks(self._source, self._layout, positions, "damaged" if damaged else "missing")
        parts, count = [np.empty((0, len(positions)))], 0
        for part in chunks:
            parts.append(part)
            if max_rows is not None and (count := count + len(part)) > max_rows:
                cause = f"the table has more than {max_rows:,} rows"
                raise FuzzyctlError(cause, "Keep a part of it, or every tenth row.", file=self.path)
        return NumbersWithGaps(np.concatenate(parts), tuple(chunks.first_gaps), tuple(chunks.skipped))

    def labels(self, column: Column) -> NDArray[np.str_]:
        """A column's cells as text, with "" for a missing one.

        Args:
            column: The column.
        """
        position = self.position(column)
        rows = Chunks(self._source, self._layout, [], "missing").rows()
        try:
            cells = ["".join(row.cells[position : position + 1]) for row in rows]
        except FuzzyctlError as error:
            raise error.at(self.path) from None
        labels = ["" if _MISSING_LABEL.fullmatch(cell) else unicodedata.normalize("NFC", cell) for cell in cells]
        return np.array(labels, dtype=str)

    def _positions(self, columns: Iterable[Column] | None) -> list[int]:
        return list(range(len(self.names))) if columns is None else [self.position(column) for column in columns]
