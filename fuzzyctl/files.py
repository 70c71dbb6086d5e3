"""Writing files without losing work.

A file is replaced only once the new one is complete, and only if it is an earlier result of the same kind. A
controller file is recognised as a result by its checksum line, and a picture or a report by the words in `MAKER`. CSV
and .fis files have no room for either, so a note in the user's cache folder records that fuzzyctl wrote them.
"""

import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

from fuzzyctl.errors import FuzzyctlError

PathLike = str | os.PathLike[str]
ResultKind = Literal["controller", "table", "picture", "report"]

MAKER = "Made by fuzzyctl"
"""Every picture has this in its metadata, and every report in its head."""

_COMMENTS = {".toml": "#", ".fll": "#", ".fcl": "//"}
_CHECKSUM_WORDS = "fuzzyctl may replace this file until you edit it. Checksum"
_CHECKSUM_LINE = re.compile(rf"^(?:#|//) {re.escape(_CHECKSUM_WORDS)} (\w+)(?:\r?\n)?", re.MULTILINE)
_REPORT_HEAD_BYTES = 1000


def check_writable(path: PathLike) -> None:
    """Refuse a file that `replacing` could not write. Call it before long work, so that none is lost."""
    if Path(path).is_dir():
        raise FuzzyctlError("this is a folder", "Give a file name.", file=path)
    if Path(path).is_char_device() or Path(path).is_fifo():
        return
    if Path(path).is_file() and Path(path).parent in (Path("/dev"), Path("/dev/fd")):
        raise FuzzyctlError("this leads to an open file, which would be replaced", "Give a file's own name.", file=path)
    target = Path(os.path.realpath(path))
    # On Windows, a drive may be missing too.
    folder = next((parent for parent in target.parents if parent.exists()), target.parent)
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise FuzzyctlError(f"cannot write in '{folder}'", "Choose another path, or allow writing there.", file=path)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path with the same suffix. Its file replaces `path` unless the block raises an error."""
    target = Path(os.path.realpath(path))
    if Path(path).is_char_device() or Path(path).is_fifo():
        yield Path(path)
        return
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        if target.is_file():
            shutil.copymode(target, scratch)
        scratch.replace(target)
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = f"cannot write the file ({error.strerror or error})"
        raise FuzzyctlError(cause, "Choose another path, or make room or allow writing there.", file=path) from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def write_files(contents: Mapping[Path, str | bytes]) -> None:
    """Write files that belong together: none is replaced until all are on disk. Text is UTF-8."""
    with ExitStack() as stack:
        for path, content in contents.items():
            if path.is_dir():
                raise FuzzyctlError("this is a folder", "Give a file name.", file=path)
            stack.enter_context(replacing(path)).write_bytes(content.encode() if isinstance(content, str) else content)


def write_file(path: PathLike, content: str | bytes) -> None:
    """Write one file, as `write_files` does."""
    write_files({Path(path): content})


def check_replaceable(path: PathLike, kind: ResultKind) -> None:
    """Refuse a file that exists, unless it is an earlier result of this kind."""
    if not is_replaceable(path, kind):
        cause = f"this file is not a {kind} that fuzzyctl wrote"
        if kind in ("controller", "table"):
            cause += ", or it has been edited since"
        raise FuzzyctlError(cause, "Give another name, or replace it with --force (in Python, force=True).", file=path)


def is_replaceable(path: PathLike, kind: ResultKind) -> bool:
    """Whether the path holds nothing, or an earlier result of this kind."""
    path = Path(path)
    if not path.is_file() or not path.stat().st_size:
        return True
    try:
        if kind in ("table", "controller") and _note(path).exists() and _note(path).read_text() == file_version(path):
            return True
        if kind == "table" or (kind == "controller" and path.suffix.lower() not in _COMMENTS):
            return False
        content = path.read_bytes()
    except OSError:
        return False
    if kind == "controller":
        return matches_checksum(content.decode(errors="replace"))
    return MAKER.encode() in (content[:_REPORT_HEAD_BYTES] if kind == "report" else content)


def write_controller_result(path: PathLike, text: str) -> None:
    """Write a controller file in such a way that `is_replaceable` accepts it until it is edited."""
    if comment := _COMMENTS.get(Path(path).suffix.lower()):
        write_file(path, with_checksum(text, comment))
    else:
        write_file(path, text)
        remember_result(path)


def with_checksum(text: str, comment: str) -> str:
    """The text with a last line that holds its checksum. `comment` starts that line, and is "#" or "//"."""
    text = without_checksum(text).removesuffix("\n") + "\n"
    return f"{text}{comment} {_CHECKSUM_WORDS} {_checksum(text)}\n"


def matches_checksum(text: str) -> bool:
    """Whether a text has a checksum, and has not been edited since it got that."""
    return _CHECKSUM_LINE.findall(text) == [_checksum(without_checksum(text))]


def without_checksum(text: str) -> str:
    """A controller file's text without its checksum. Any lines that follow keep their numbers."""
    return _CHECKSUM_LINE.sub(lambda line: "\n" if line.end() < len(text) else "", text)


def _checksum(text: str) -> str:
    # Version control may change the line endings, which is no edit.
    return hashlib.sha256(text.replace("\r\n", "\n").encode()).hexdigest()[:12]


def remember_result(path: PathLike) -> None:
    """Note that this file is a result, which a later command may replace."""
    # Without a writable cache folder, replacing the file just takes --force.
    with suppress(OSError, FuzzyctlError):
        if Path(path).is_file():
            write_file(_note(Path(path)), file_version(path))


def file_version(path: PathLike) -> str:
    """Text that changes whenever the file does. It is empty if there is no file."""
    status = Path(path).stat() if Path(path).is_file() else None
    return f"{status.st_size} {status.st_mtime_ns}" if status else ""


def cache_folder(kind: Literal["code", "results", "targets"]) -> Path:
    """The folder for one `kind` of cached file: under FUZZYCTL_CACHE if that is set, and else in the user's cache."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("FUZZYCTL_CACHE") or user_cache_path("fuzzyctl", appauthor=False)) / kind


def _note(path: Path) -> Path:
    return cache_folder("results") / hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:24]
