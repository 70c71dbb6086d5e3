"""Finding a data table in the first lines of a file: its separator, its header and where its rows begin."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats.tables.cells import kind_of, shows_decimal_comma

# A spreadsheet's #N/A is a bad value and #7 a label: neither may hide its row.
_REMARK = re.compile(
    r"""\s*(?: [#%]+\s | [#%][,;] | // | ``` | (?![#][A-Z/0]+[!?A])[#%][^,;\t|]*$
      | \|?[ :]*+-{3,}+[ :]*+\|[-:| ]*+$  # The rule under a Markdown header.
    )""",
    re.VERBOSE,
)
_UNIT = re.compile(
    r"|[(\[].*[)\]]|\S{1,3}|\S*[/°%]\S*|deg\w*|\w*seconds?|millis|micros|msec|minutes?|hours?|units?", re.IGNORECASE
)
MISSING = re.compile(r"#?n/?a|null|none|err(?:or)?|\?", re.IGNORECASE)
_ONE_NUMBER = re.compile(r"[-+]?\d+(?:,\d+)?")
_VALUES = ("number", "time")

Row = tuple[int, list[str]]
"""A row's line in the file, and its cells."""


@dataclass(frozen=True)
class Layout:
    #: A space stands for any run of spaces and tabs.
    separator: str
    #: None if the table has no header.
    header: tuple[str, ...] | None
    #: The row of units under the header; empty if there is none.
    units: tuple[str, ...]
    #: What each column mostly holds; see `kind_of`.
    kinds: tuple[str, ...]
    first_line: int
    #: Whether 1,234 is known to be about one, not a thousand.
    commas_are_decimal: bool
    #: How many columns at the left only label the rows.
    label_columns: int
    #: The number of names in a header that has too few to be used, or 0.
    names_in_short_header: int


def split_rows(lines: Iterable[str], separator: str, first_line: int) -> Iterator[Row]:
    """The rows that are not empty or remarks, with stripped cells."""
    lines = ("" if _REMARK.match(line) else line for line in lines)
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    try:
        for raw in reader:
            cells = [cell.strip() for cell in raw]
            if any(cells):
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise FuzzyctlError(f"the row cannot be read ({error})", "Check that its quotes close.", line=line) from None


def find_layout(lines: Sequence[str]) -> Layout:
    separator = _separator(lines)
    rows = list(split_rows(lines, separator, 1))
    with_values = [cells for _, cells in rows if any(kind_of(cell) in _VALUES for cell in cells)]
    if not with_values:
        raise FuzzyctlError(
            "the file has no rows of numbers", "Give a table such as a CSV file, with a row per sample."
        )
    # The later rows decide, since titles and details of the export come first.
    later = with_values[len(with_values) // 2 :][::-1]
    if len(with_values) < 4:
        later = sorted(with_values, key=lambda cells: sum(kind_of(cell) in _VALUES for cell in cells))[::-1]
    width = Counter(map(len, later)).most_common(1)[0][0]
    columns = zip(*(cells for cells in later if len(cells) == width), strict=True)
    kinds = [_commonest_kind(column) for column in columns]
    start = _first_data_row(rows, kinds)
    numbered = rows[start + 1 :] and _numbers_the_columns(rows[start][1], rows[start + 1][1])
    start += bool(numbered)
    above = [cells for _, cells in rows[:start]]
    units = above.pop() if _ends_with_units(above, width) else []
    header = _header(above, width)
    header = header or _header(_remarks(lines[: rows[start][0] - 1], separator), width)
    labels = above[-1].index("0") if numbered else int(_has_quoted_labels(lines, rows[start:]))
    header = None if numbered else header
    short = len(above[-1]) if above and not (header or numbered) and _is_short_header(above[-1], width) else 0
    if labels and short == width - 1:
        header, short = ["", *above[-1]], 0
    if header:
        labels = next((position for position, name in enumerate(header) if name), 0)
        kinds += ["empty"] * (len(header) - width)
        header += [""] * (width - len(header))
    while kinds[-1] == "empty" and not (header and header[len(kinds) - 1]):
        kinds.pop()
    decimal = separator == ";" or any(shows_decimal_comma(cell) for _, cells in rows[start:] for cell in cells)
    names = tuple(header[: len(kinds)]) if header else None
    return Layout(separator, names, tuple(units), tuple(kinds), rows[start][0], decimal, labels, short)


def _numbers_the_columns(cells: Sequence[str], next_cells: Sequence[str]) -> bool:
    """Whether the row is the 0, 1, 2 that pandas writes above columns without names."""
    numbers = [cell for cell in cells if cell]
    if len(numbers) < 2 or numbers != list(map(str, range(len(numbers)))) or not cells[-1]:
        return False
    return not cells[0] or all("." in cell for cell in next_cells)


def _has_quoted_labels(lines: Sequence[str], rows: Sequence[Row]) -> bool:
    """Whether each row starts with a label of its own in quotes, while its numbers have none, as R writes them."""
    texts = [lines[line - 1] for line, _ in rows]
    quoted = all(text.startswith('"') and text.count('"') < 2 * len(rows[0][1]) for text in texts)
    return quoted and len({cells[0] for _, cells in rows}) == len(rows) and kind_of(rows[0][1][0]) != "time"


def _is_short_header(cells: Sequence[str], width: int) -> bool:
    return max(2, width / 2) <= len(cells) < width and all(kind_of(cell) == "text" for cell in cells)


def _separator(lines: Sequence[str]) -> str:
    rows = [line.strip(" \n") for line in lines if re.search(r"\d", line) and not _REMARK.match(line)]
    rows = rows[len(rows) // 2 :][-20:]
    # One word above rows such as 2,5 is the name of one column, not a title above two.
    if not rows or (re.fullmatch(r"[^\W\d]\w*\s*", lines[0]) and all(map(_ONE_NUMBER.fullmatch, rows))):
        return ";"
    marks = [mark for mark in ",;|" if 2 * sum(mark in row for row in rows) >= len(rows)]
    # Spaces part the cells only if nothing else can, and tabs in only some rows are more of them.
    marks += ["\t"] * (2 * sum("\t" in row for row in rows) > len(rows))
    if len(marks) < 2:
        return marks[0] if marks else " " if any(len(row.split()) > 1 and row.isascii() for row in rows) else ";"
    from clevercsv import Sniffer

    dialect = Sniffer().sniff("\n".join(row[:300] for row in rows).replace("\0", ""), delimiters=marks)
    return str((dialect and dialect.delimiter) or marks[-1])


def _commonest_kind(column: Iterable[str]) -> str:
    kinds = Counter(kind for kind in map(kind_of, column) if kind != "empty")
    return max(kinds, key=lambda kind: (kinds[kind], kind in _VALUES), default="empty")


def _first_data_row(rows: Sequence[Row], kinds: Sequence[str]) -> int:
    """The first row with a value wherever one belongs, or the flawed rows just above it, which are data too."""
    wanted = [(position, kind) for position, kind in enumerate(kinds) if kind in _VALUES]
    scores = [sum(k < len(cells) and kind_of(cells[k]) == kind for k, kind in wanted) for _, cells in rows]
    start = scores.index(max(scores))
    above = [
        (cells, score > 0 or all(map(MISSING.fullmatch, cells)))
        for (_, cells), score in zip(rows[:start], scores, strict=False)
    ]
    below_header = any(_is_header(cells, len(kinds)) and not is_data for cells, is_data in above)
    while start and above[start - 1][1] and (below_header or len(above[start - 1][0]) >= len(kinds)):
        start -= 1
    return start


def _is_header(cells: Sequence[str], width: int) -> bool:
    """Unlike a title, it reaches across the table. A column or two, such as an index, may have no name."""
    named = sum(map(bool, cells))
    return len(cells) >= width - 1 and (named >= width or named >= max(width - 2, 2) or (named > 0 and not cells[0]))


def _full_headers(rows: Sequence[list[str]], width: int) -> list[list[str]]:
    return [cells for cells in rows[-2:] if _is_header(cells, width) and len(cells) >= width]


def _ends_with_units(rows: Sequence[list[str]], width: int) -> bool:
    above = _full_headers(rows, width)
    return len(above) == 2 and all(map(_UNIT.fullmatch, above[1])) and len(set(above[0])) == len(above[0])


def _header(rows: Sequence[list[str]], width: int) -> list[str] | None:
    above = _full_headers(rows, width)
    # `write_table` guards a name that a spreadsheet would take for a formula.
    return [re.sub("^'(?=[-=+@])|^#(?=.)", "", name) for name in above[-1]] if above else None


def _remarks(lines: Sequence[str], separator: str) -> list[list[str]]:
    """The last remark above the rows, where NumPy and Octave put the header."""
    remarks = [line.lstrip("#%/ ") for line in lines if line.startswith(("#", "%", "//"))]
    return [cells for _, cells in split_rows(remarks[-1:], separator, 1)]
