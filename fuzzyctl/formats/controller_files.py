"""Loading and saving controllers, in the format that the file's extension names."""

import os
import warnings
from importlib import import_module
from pathlib import Path

from fuzzyctl.errors import FuzzyctlError, suggest
from fuzzyctl.files import (
    PathLike,
    check_replaceable,
    is_replaceable,
    without_checksum,
    write_controller_result,
    write_file,
)
from fuzzyctl.formats.builtin import builtin_controllers
from fuzzyctl.formats.foreign.spellings import look_up_word
from fuzzyctl.formats.text import read_text
from fuzzyctl.model import Controller, FuzzySystem, as_controller

ControllerLike = Controller | FuzzySystem | PathLike
"""A controller, a fuzzy system, a file's path or a built-in name."""

# Each format is a package with `reader.read(text, path)` and `writer.write(controller, tool)`.
_FORMATS = {".toml": "native", ".fis": "fis", ".fcl": "fcl", ".fll": "fll"}
_TOOLS = {
    "native": ("fuzzyctl",),
    "fis": ("MATLAB", "Octave", "fuzzylite"),
    "fcl": ("jFuzzyLogic", "fuzzylite"),
    "fll": ("fuzzylite", "pyfuzzylite"),
}


def controller_format(path: PathLike) -> str:
    """The format that a path's extension names. Call it to refuse a bad output path before long work."""
    suffix = Path(path).suffix.lower()
    if Path(path).is_dir():
        raise FuzzyctlError("this is a folder", "Give a file, such as controller.toml.", file=path)
    if suffix not in _FORMATS:
        cause = f"'{suffix}' is not a controller format" if suffix else "the file has no extension"
        raise FuzzyctlError(cause, f"End the name with one of {', '.join(_FORMATS)}.", file=path)
    return _FORMATS[suffix]


def controller_path(name: PathLike) -> Path:
    """The file behind a path or a built-in name."""
    path = Path(name)
    if path.suffix or path.is_file():
        return path
    builtins = builtin_controllers()
    if path.as_posix().lower() not in builtins:
        cause = f"'{os.fspath(name)}' is neither a controller file nor a built-in controller"
        raise FuzzyctlError(cause, suggest(path.as_posix(), builtins))
    return builtins[path.as_posix().lower()]


def load(path: PathLike) -> Controller:
    """Read a .toml, .fis, .fcl or .fll file, or a built-in controller such as "pendulum/expert"."""
    file = controller_path(path)
    reader = import_module(f"fuzzyctl.formats.{controller_format(file)}.reader")
    try:
        controller: Controller = reader.read(without_checksum(read_text(file)), file)
    except FuzzyctlError as error:
        raise error.at(file) from None
    return controller


def save(controller: ControllerLike, path: PathLike, *, tool: str | None = None, force: bool = False) -> None:
    """Write a controller in the format that the path's extension names.

    Only .toml holds everything. The other formats refuse a feature that they cannot hold, and give a
    `ConversionWarning` for each detail that is lost and each tool that would compute other outputs.

    Args:
        controller: A controller, a fuzzy system, a file's path or a built-in name.
        path: The .toml, .fis, .fcl or .fll file to write. It may hold an unedited earlier result, or a controller
            of the same name.
        tool: The one tool that has to read the file: "matlab", "octave" or "fuzzylite" for .fis, "jfuzzylogic" or
            "fuzzylite" for .fcl, and "fuzzylite" or "pyfuzzylite" for .fll. By default it suits as many as it can.
        force: Replace the file whatever it holds.
    """
    name = controller_format(path)
    writer = import_module(f"fuzzyctl.formats.{name}.writer")
    opened = open_controller(controller)
    try:
        known = {each: each for each in _TOOLS[name]}
        tool = tool and look_up_word(tool, known, f"a tool that reads {Path(path).suffix} files")
        text = writer.write(opened) if name == "native" else writer.write(opened, tool)
    except FuzzyctlError as error:
        raise error.at(path) from None
    if force or is_replaceable(path, "controller"):
        write_controller_result(path, text)
        return
    if not _holds(path, opened.name):
        check_replaceable(path, "controller")
    # A new version of the user's own file is still the user's, so it gets no checksum.
    write_file(path, without_checksum(text))


def _holds(path: PathLike, name: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            return load(path).name == name
    except FuzzyctlError:
        return False


def open_controller(controller: ControllerLike) -> Controller:
    return load(controller) if isinstance(controller, str | os.PathLike) else as_controller(controller)
