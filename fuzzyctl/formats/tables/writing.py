"""Writing a table of numbers as CSV."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fuzzyctl.files import PathLike, replacing


def csv_text(names: Sequence[str], chunks: Iterable[ArrayLike]) -> Iterator[str]:
    """The text of a CSV file, piece by piece, with numbers that read back exactly.

    Args:
        names: The header.
        chunks: Arrays of (rows, columns), in order.
    """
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
    """Write a CSV file. An earlier file is replaced only once the new one is complete.

    Args:
        path: The file.
        names: The header.
        rows: An array of (rows, columns), or a stream of such arrays.
    """
    # Excel takes a file for UTF-8 only if it begins with a byte-order mark.
    encoding = "utf-8" if "".join(names).isascii() else "utf-8-sig"
    with replacing(path) as scratch, scratch.open("w", encoding=encoding, newline="") as file:
        file.writelines(csv_text(names, [rows] if isinstance(rows, np.ndarray) else rows))
