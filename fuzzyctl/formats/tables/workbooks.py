"""Spreadsheet workbooks, as the text of the table that they hold."""

import csv
import io
import re
import zipfile
import zlib
from datetime import timedelta
from pathlib import Path
from typing import Any

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
"""How an .xlsx or .ods file starts, and how an .xls file does."""

MAX_UNPACKED_BYTES = 2**29
MAX_CELLS = 20_000_000


def workbook_text(path: PathLike) -> str:
    """The sheet with the most rows, with a line for each row and tabs between the cells.

    Args:
        path: An .xlsx, .xls or .ods file.
    """
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        _check_size(path)
        with Path(path).open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
            sheets = [
                workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
                for sheet in workbook.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
            ]
            # Sorting is stable, so of equally long sheets the first is read.
            sheets.sort(key=lambda sheet: -sheet.height)
            rows = sheets[0].to_python() if sheets else []
            first_row = sheets[0].start[0] if rows and sheets[0].start else 0
    except (CalamineError, zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError):
        cause = "this is an archive, or a workbook that is damaged or has a password"
        raise FuzzyctlError(cause, "Save it as CSV.", file=path) from None
    text = io.StringIO()
    text.write("\n" * first_row)
    if rows and len(rows[0]) == 1:
        # Text that was pasted from a serial terminal is all in the first column.
        text.writelines(f"{_cell_text(cell)}\n" for (cell,) in rows)
    else:
        csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_cell_text, row) for row in rows)
    return text.getvalue()


def _check_size(path: PathLike) -> None:
    """The library reserves memory for the whole rectangle that a sheet's cells span, however few they are."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        too_large = sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and not too_large:
                with archive.open(name) as sheet:
                    too_large = _cells_spanned(sheet.read(4096)) > MAX_CELLS
    if too_large:
        cause = f"the workbook unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB, or spans over {MAX_CELLS:,} cells"
        raise FuzzyctlError(cause, "Delete any stray cells far from the table, or save it as CSV.", file=path)


def _cells_spanned(start_of_sheet: bytes) -> int:
    found = re.search(rb'dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"', start_of_sheet)
    if not found:
        return 0
    columns = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(found[1][::-1]))
    return int(columns * int(found[2]))


def _cell_text(cell: Any) -> str:
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else " ".join(str(cell).splitlines())
