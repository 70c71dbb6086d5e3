"""The controllers and scenarios that come with fuzzyctl."""

from importlib.resources import files
from pathlib import Path


def builtin_controllers() -> dict[str, Path]:
    """The file of each built-in controller, by its name, such as "pendulum/expert"."""
    return _files_by_name("fuzzyctl.controllers", "*/*.toml")


def builtin_scenarios() -> dict[str, Path]:
    """The file of each built-in scenario, by its name, such as "pendulum"."""
    return _files_by_name("fuzzyctl.scenarios", "*.toml")


def _files_by_name(package: str, pattern: str) -> dict[str, Path]:
    folder = Path(str(files(package)))
    return dict(sorted((path.relative_to(folder).with_suffix("").as_posix(), path) for path in folder.glob(pattern)))
