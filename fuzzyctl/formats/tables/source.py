"""The text of a table's file, in blocks of whole rows."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike
from fuzzyctl.formats.tables.workbooks import SIGNATURES, workbook_text
from fuzzyctl.formats.text import encoding_of, unreadable

MAX_LINE = 2**20
"""The most characters in a row."""

_BLOCK_CHARACTERS = 2**18
_SAMPLE_SIZE = 2**16
_SAMPLE_LINES = 400
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]{0,20}m")
_ROW_OF_TOTALS = re.compile(r'^"?(?:grand )?totals?"?[,;\t| ].*\s*\Z', re.IGNORECASE | re.MULTILINE)


class Source:
    """A text file, which is read anew each time and never held whole, or a workbook."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        if Path(path).is_fifo() or Path(path).is_char_device():
            raise FuzzyctlError("this is a pipe or a device", "Save the table as a file.", file=path)
        try:
            with Path(path).open("rb") as file:
                # A cut inside a character would rule out the true encoding, so the last line is completed.
                sample = file.read(_SAMPLE_SIZE) + file.readline(MAX_LINE)
        except OSError as error:
            raise unreadable(path, error) from None
        self._workbook = workbook_text(path) if sample.startswith(SIGNATURES) else None
        # A board that starts at another baud rate prints bytes that are not text. The rows after them still are.
        self._encoding = "utf-8" if self._workbook is not None else encoding_of(sample) or "utf-8"

    def first_lines(self) -> list[str]:
        """Enough lines to find the table's layout."""
        with self._open() as file:
            return list(islice(io.StringIO(_whole_rows(file, _SAMPLE_SIZE)), _SAMPLE_LINES))

    def blocks(self, first_line: int) -> Iterator[tuple[int, str]]:
        """The text from the line `first_line` on, in blocks. Each comes with the number of its first line."""
        with self._open() as file:
            for _ in islice(file, first_line - 1):
                pass
            line, text = first_line, _whole_rows(file, _BLOCK_CHARACTERS)
            while text:
                following = _whole_rows(file, _BLOCK_CHARACTERS)
                totals = None if following else _ROW_OF_TOTALS.search(text, max(text.rstrip().rfind("\n"), 1))
                yield line, text[: totals.start()] if totals else text
                line, text = line + text.count("\n"), following

    def _open(self) -> TextIO:
        if self._workbook is not None:
            return io.StringIO(self._workbook)
        return Path(self.path).open(encoding=self._encoding, errors="replace")


def _whole_rows(file: TextIO, size: int) -> str:
    """About `size` characters that end with a row: at a line end, and outside quotes."""
    text, rest = file.read(size), file.readline(MAX_LINE)
    if len(rest) == MAX_LINE:
        raise FuzzyctlError(f"a row is longer than {MAX_LINE:,} characters", "Give a table with a row per line.")
    quotes = text.count('"') + rest.count('"')
    while quotes % 2 and len(rest) < _SAMPLE_SIZE and (line := file.readline(MAX_LINE)):
        quotes, rest = quotes + line.count('"'), rest + line
    # A serial port delivers NUL characters when the board is reset, and some firmware prints in colour.
    text = (text + rest).removeprefix("\ufeff").replace("\0", "")
    return _COLOUR_CODE.sub("", text) if "\x1b" in text else text
