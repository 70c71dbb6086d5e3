"""Data tables: reading them as people save them, in chunks, and writing them as CSV."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike, replacing
from fuzzyctl.formats.tables.cells import Clock, Numbers
from fuzzyctl.formats.tables.columns import Column, Floats, NamedColumns, NumbersWithGaps
from fuzzyctl.formats.tables.layout import MISSING, Row, find_layout, split_rows
from fuzzyctl.formats.text import encoding_of, unreadable

MAX_LINE = 2**20
"""The most characters in a row."""

_CHUNK = 2**20
_SAMPLE_BYTES = 2**16
_SAMPLE_LINES = 400
_MISSING_LABEL = re.compile(r"NA|#?N/A|n/a|NaN|nan|NULL|\?")
_TOTAL = re.compile(r'^"?(?:grand )?totals?"?[,;\t| ].*\s*\Z', re.IGNORECASE | re.MULTILINE)


def read_table(path: PathLike) -> "Table":
    """Open a table of text such as a CSV file. Only its first lines are read until its values are asked for."""
    return Table(path)


class Table(NamedColumns):
    """`names` are the header's, or "column 1" and so on where there is none."""

    def __init__(self, path: PathLike) -> None:
        self.path: PathLike = path
        self._encoding = self._find_encoding()
        with self._opened() as file:
            self._layout = find_layout(list(islice(io.StringIO(_whole_lines(file, _SAMPLE_BYTES)), _SAMPLE_LINES)))
        self.has_header = self._layout.header is not None
        header = self._layout.header or ("",) * len(self._layout.kinds)
        self.names = tuple(name or f"column {position}" for position, name in enumerate(header, 1))
        self.label_columns = self._layout.label_columns

    def check_header(self) -> None:
        if count := self._layout.names_in_short_header:
            cause = f"the header has {count} names, but the rows have {len(self.names)} cells"
            raise FuzzyctlError(cause, "Give every column a name, or choose columns by position.", file=self.path)

    def title(self, column: Column) -> str:
        """The column's name, with the unit in brackets that a second row of the header gives it."""
        position = self.position(column)
        unit = "".join(self._layout.units[position : position + 1]).strip("()[]-")
        return f"{self.names[position]} ({unit})" if unit else self.names[position]

    def is_text(self, column: Column) -> bool:
        """Whether the first rows mostly hold words there, not numbers or times."""
        return self._layout.kinds[self.position(column)] == "text"

    def is_time(self, column: Column) -> bool:
        """Whether it holds clock times or dates, which `numbers` gives as seconds."""
        return self._layout.kinds[self.position(column)] == "time"

    def numbers(self, columns: Iterable[Column] | None = None, *, finite: bool = True) -> Floats:
        """The values of these columns, by default all, as (rows, columns). Times are seconds from the first row."""
        return np.concatenate(list(self.chunks(columns, finite=finite)))

    def numbers_with_gaps(self, columns: Iterable[Column]) -> NumbersWithGaps:
        """The values of these columns, with NaN where a cell is empty, says "n/a" or is not finite."""
        columns = list(columns)
        values = np.concatenate(list(self.chunks(columns, finite=False, gaps_in=columns)))
        try:
            if not np.isfinite(values).all():
                self.numbers(columns)
        except FuzzyctlError as error:
            return NumbersWithGaps(np.where(np.isfinite(values), values, np.nan), error)
        return NumbersWithGaps(values, None)

    def chunks(
        self, columns: Iterable[Column] | None = None, *, finite: bool = True, gaps_in: Iterable[Column] = ()
    ) -> Iterator[Floats]:
        """`numbers` a few thousand rows at a time.

        With `finite=False`, a cell may say NaN or inf. In the columns `gaps_in`, so does an empty one or "n/a".
        """
        gaps = set(map(self.position, gaps_in))
        positions = list(range(len(self.names))) if columns is None else [self.position(c) for c in columns]
        numbers = Numbers(commas_are_decimal=self._layout.commas_are_decimal)
        readers = [Clock() if self._layout.kinds[position] == "time" else numbers for position in positions]
        with self._opened() as file:
            for line, text in self._blocks(file):
                values = self._quickly(text, positions, numbers) if all(r is numbers for r in readers) else None
                if values is None or (finite and not np.isfinite(values).all()):
                    rows = [self._values(row, positions, readers, finite, gaps) for row in self._rows(line, text)]
                    values = np.array(rows, dtype=float).reshape(len(rows), len(positions))
                if len(values):
                    yield values

    def labels(self, column: Column) -> NDArray[np.str_]:
        """A column's cells as text."""
        position = self.position(column)
        with self._opened() as file:
            rows = (cells for line, text in self._blocks(file) for _, cells in self._rows(line, text))
            cells = ["".join(row[position : position + 1]) for row in rows]
        return np.array(
            ["" if _MISSING_LABEL.fullmatch(cell) else unicodedata.normalize("NFC", cell) for cell in cells], dtype=str
        )

    def _find_encoding(self) -> str:
        if Path(self.path).is_fifo() or Path(self.path).is_char_device():
            raise FuzzyctlError("this is a pipe or a device", "Save the table as a file.", file=self.path)
        try:
            with Path(self.path).open("rb") as file:
                sample = file.read(_SAMPLE_BYTES)
                # A cut inside a character would rule out the true encoding. UTF-16 is cut between code units.
                sample += b"" if b"\0" in sample else file.readline(MAX_LINE)
        except OSError as error:
            raise unreadable(self.path, error) from None
        if sample.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise FuzzyctlError("this is a workbook or an archive, not text", "Save it as CSV.", file=self.path)
        return encoding_of(sample, self.path)

    @contextmanager
    def _opened(self) -> Iterator[TextIO]:
        try:
            with Path(self.path).open(encoding=self._encoding, errors="replace") as file:
                yield file
        except FuzzyctlError as error:
            raise error.at(self.path) from None

    def _blocks(self, file: TextIO) -> Iterator[tuple[int, str]]:
        """The text of the rows in blocks of whole lines, each with its first line's number."""
        line = self._layout.first_line
        for _ in islice(file, line - 1):
            pass
        text = _whole_lines(file, _CHUNK)
        while text:
            following = _whole_lines(file, _CHUNK)
            total = None if following else _TOTAL.search(text, max(text.rstrip().rfind("\n"), 1))
            yield line, text[: total.start()] if total else text
            line, text = line + text.count("\n"), following

    def _quickly(self, text: str, positions: list[int], numbers: Numbers) -> Floats | None:
        """NumPy's reading of a block of plain rows, or None if it needs a look at each cell."""
        separator, width = self._layout.separator, len(self.names)
        if numbers.mark == ",":
            if separator == "," or "." in text:
                return None
            text = text.replace(",", ".")
        lines = text.rstrip("\n").split("\n")
        wanted = set(positions)
        kinds = [(f"f{k}", float if k in wanted else "U1") for k in range(width)]
        if not text.strip() or any(mark in text for mark in "#%"):
            return None
        try:
            records = np.loadtxt(lines, kinds, None, None if separator == " " else separator, quotechar='"', ndmin=1)
        except ValueError:
            return None
        values = np.column_stack([records[f"f{position}"] for position in positions])
        if not numbers.mark and (np.isfinite(values) & (values != np.rint(values))).any():
            numbers.mark = "."
        return values

    def _rows(self, first_line: int, text: str) -> Iterator[Row]:
        width = len(self.names)
        for line, cells in split_rows(io.StringIO(text), self._layout.separator, first_line):
            if any(cells[width:]) or (len(cells) < width and self._layout.separator == " "):
                fix = "Give every row the same columns, and put a value that holds the separator in quotes."
                raise FuzzyctlError(f"the row has {len(cells)} cells, and the table {width} columns", fix, line=line)
            if tuple(cells[:width]) != self._layout.header:
                yield line, cells

    def _cell(self, row: Row, position: int) -> str:
        line, cells = row
        if position >= len(cells) or not cells[position]:
            raise FuzzyctlError(f"{self._mention(position)} has no value", "Fill it in, or remove the row.", line=line)
        return cells[position]

    def _values(
        self, row: Row, positions: list[int], readers: Sequence[Callable[[str], float]], finite: bool, gaps: set[int]
    ) -> list[float]:
        values = []
        for position, reader in zip(positions, readers, strict=True):
            if position in gaps and MISSING.fullmatch("".join(row[1][position : position + 1]) or "?"):
                values.append(math.nan)
                continue
            cell = self._cell(row, position)
            try:
                values.append(reader(cell))
                if finite and not math.isfinite(values[-1]):
                    raise FuzzyctlError(f"has '{cell[:40]}'", "Give a finite number, or remove the row.")
            except FuzzyctlError as error:
                raise FuzzyctlError(f"{self._mention(position)} {error.cause}", error.fix, line=row[0]) from None
        return values

    def _mention(self, position: int) -> str:
        return f"column {position + 1}" + (f" ({self.names[position][:40]})" if self.has_header else "")


def _whole_lines(file: TextIO, size: int) -> str:
    """About `size` characters, ending with a row: at a line end, and outside quotes."""
    text, rest = file.read(size), file.readline(MAX_LINE)
    if len(rest) == MAX_LINE:
        raise FuzzyctlError(f"a row is longer than {MAX_LINE:,} characters", "Give a table with a row per line.")
    quotes = text.count('"') + rest.count('"')
    while quotes % 2 and len(rest) < _SAMPLE_BYTES and (line := file.readline(MAX_LINE)):
        quotes, rest = quotes + line.count('"'), rest + line
    return (text + rest).removeprefix("\ufeff")


def csv_text(names: Sequence[str], chunks: Iterable[ArrayLike]) -> Iterator[str]:
    """A header, then the rows of each chunk, with numbers that read back exactly."""
    from pydantic_core import to_json

    header = io.StringIO()
    # A spreadsheet would run a name that begins like a formula.
    csv.writer(header).writerow("'" + name if name.lstrip()[:1] in tuple("=+-@") else name for name in names)
    yield header.getvalue().removesuffix("\r\n") + "\n"
    for chunk in chunks:
        rows = np.asarray(chunk, dtype=float).reshape(-1, len(names))
        for start in range(0, len(rows), 2**14):
            # As JSON, floats are formatted several times faster than by repr.
            text = to_json(rows[start : start + 2**14].tolist())[2:-1].decode() + ",["
            yield text.replace(".0,", ",").replace(".0]", "]").replace("],[", "\n")


def write_table(path: PathLike, names: Sequence[str], rows: NDArray[np.generic] | Iterable[ArrayLike]) -> None:
    """Write an array of (rows, columns), or a stream of them, as CSV."""
    # Excel takes a file for UTF-8 only if it begins with a byte-order mark.
    encoding = "utf-8" if "".join(names).isascii() else "utf-8-sig"
    with replacing(path) as scratch, scratch.open("w", encoding=encoding, newline="") as file:
        file.writelines(csv_text(names, [rows] if isinstance(rows, np.ndarray) else rows))
