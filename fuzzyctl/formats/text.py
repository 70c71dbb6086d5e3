"""Files as text, and numbers as text."""

from pathlib import Path

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike

MAX_FILE_BYTES = 64 * 2**20
"""The largest controller or scenario file. The most rules that a system may have fit in half of it."""

# Unicode, and the code pages in which Windows saves Western, Central European, Turkish, Cyrillic and East Asian text.
_ENCODINGS = "utf-8 utf-8-sig utf-16 utf-16-le utf-32 cp1252 cp1250 cp1254 cp1251 cp949 gb18030 cp932".split()  # noqa: SIM905


def read_text(path: PathLike, limit: int = MAX_FILE_BYTES) -> str:
    """A file's text, whatever its encoding, with "\\n" for every line end.

    Args:
        path: The file.
        limit: The most bytes that it may have.
    """
    try:
        with Path(path).open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise unreadable(path, error) from None
    if len(data) > limit:
        raise FuzzyctlError(f"the file is larger than {limit / 2**20:g} MiB", "Check the path, or split it.", file=path)
    encoding = encoding_of(data)
    if encoding is None:
        raise FuzzyctlError("the file is not text", "Save it as UTF-8 text.", file=path)
    text = data.decode(encoding, errors="replace")
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(data: bytes) -> str | None:
    """The name of the most likely encoding, or None if the bytes are not text.

    Args:
        data: The file, or its first lines.
    """
    import chardet

    # A log has one line of words above thousands of numbers, which would outweigh them in the library's statistics.
    lines = b"".join(line for line in data.splitlines(keepends=True) if not line.isascii())
    return chardet.detect(lines, include_encodings=_ENCODINGS)["encoding"]


def unreadable(path: PathLike, error: OSError) -> FuzzyctlError:
    """The error to raise for a file that cannot be opened.

    Args:
        path: The file.
        error: What the operating system reported.
    """
    if Path(path).is_dir():
        return FuzzyctlError("this is a folder", "Give a file.", file=path)
    if isinstance(error, FileNotFoundError):
        return FuzzyctlError("there is no such file", "Check the path.", file=path)
    return FuzzyctlError(f"cannot read the file ({error.strerror or error})", "Check the path and rights.", file=path)


def number_text(value: float) -> str:
    """The shortest text that reads back as this number."""
    return repr(float(value) + 0.0).removesuffix(".0")
