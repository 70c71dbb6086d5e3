"""A command's outputs. Their paths are checked before the work starts, and the result is shown and saved after it."""

import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from fuzzyctl.cli.common import note, print_json
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike, ResultKind, check_replaceable, check_writable, file_version

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fuzzyctl.formats import ControllerLike


class _Result(Protocol):
    def summary(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class _Permission:
    """The version of a controller file that may be replaced, and whether the command started from that file."""

    version: str
    is_start: bool


_permissions: dict[Path, _Permission] = {}
"""What `check_outputs` has allowed `save_controller` to replace."""


def check_outputs(
    *,
    controller: Path | None = None,
    baseline: Path | None = None,
    table: Path | None = None,
    plot: Path | None = None,
    animation: Path | None = None,
    others: Sequence[tuple[Path | None, ResultKind | None]] = (),
    scenario: str | None = None,
    start: PathLike | None = None,
    input_table: PathLike | None = None,
    force: bool = False,
) -> None:
    """Refuse, before any work, an output that cannot be written or that would replace something of the user's.

    Args:
        controller: Where the resulting controller goes. It may be the file `start`.
        baseline: Where the tuned baseline goes. It may be the file of the scenario's baseline.
        table: Where a CSV table goes.
        plot: Where a figure goes.
        animation: Where a GIF goes.
        others: Further outputs and their kinds. The kind is None for a file whose writer checks what it holds.
        scenario: The scenario that the command runs. Neither it nor its baseline may be replaced.
        start: The controller that the command starts from.
        input_table: The table that the command reads.
        force: Allow any file to be replaced.
    """
    _check_extensions([controller, baseline], plot)
    inputs = {"scenario": scenario, "table": input_table, "controller that is an input": start}
    if scenario and (controller or baseline):
        inputs["scenario's baseline"] = _named_by(scenario, "baseline")
    # Each output, its kind, and the one input that it may replace.
    outputs: list[tuple[Path | None, ResultKind | None, PathLike | None]] = [
        (controller, "controller", start),
        (baseline, "controller", inputs.get("scenario's baseline")),
        (table, "table", None),
        (plot, "picture", None),
        (animation, "picture", None),
        *((path, kind, None) for path, kind in others),
    ]
    checked: list[Path] = []
    for path, kind, own_input in outputs:
        if path is None:
            continue
        check_writable(path)
        if any(_is_same_file(path, other) for other in checked):
            raise FuzzyctlError("this file is another output too", "Give another name.", file=path)
        checked.append(path)
        is_start = _is_same_file(path, own_input)
        if not (force or is_start):
            for what, source in inputs.items():
                if path.exists() and _is_same_file(path, source):
                    fix = "Give another name, or replace it with --force."
                    raise FuzzyctlError(f"the result would overwrite the {what}", fix, file=path)
            if kind:
                check_replaceable(path, kind)
        _permissions[path.absolute()] = _Permission(file_version(path), is_start and path.exists())


def _check_extensions(controllers: Iterable[Path | None], plot: Path | None) -> None:
    for path in filter(None, controllers):
        from fuzzyctl.formats import controller_format

        controller_format(path)
    if plot:
        from fuzzyctl.plotting import image_format

        image_format(plot)


def scenario_controller(scenario: str) -> Path | None:
    """The file of the scenario's own controller, if it names one."""
    return _named_by(scenario, "controller")


def _named_by(scenario: str, key: str) -> Path | None:
    from fuzzyctl.sim import load_scenario

    loaded = load_scenario(scenario)
    name: str | None = getattr(loaded.settings, key)
    return loaded.folder / name if name else None


def _is_same_file(path: Path, other: PathLike | None) -> bool:
    if other is None:
        return False
    # Two spellings may name one file, since some file systems ignore letter case.
    if path.exists() and Path(other).exists():
        return path.samefile(other)
    return os.path.realpath(path) == os.path.realpath(other)


def is_start(path: Path) -> bool:
    """Whether `check_outputs` found this output to be the file that the command started from."""
    permission = _permissions.get(path.absolute())
    return permission is not None and permission.is_start


def unused_name(path: Path) -> Path:
    """The path itself if nothing is there, or else the first free one of NAME-2, NAME-3 and so on."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(name for name in chain([path], numbered) if not name.exists())


def show(result: _Result, as_json: bool) -> None:
    """Print a result as text, or its summary as JSON."""
    if as_json:
        print_json(result.summary())
    else:
        print(result)


def wrote(path: Path) -> None:
    """Tell the user that a file has been written."""
    note(f"wrote {path}")


def save_controller(controller: "ControllerLike", path: Path, tool: str | None = None) -> None:
    """Save to a path that `check_outputs` has allowed, or beside it if the file has changed since."""
    from fuzzyctl.formats import load, open_controller, save

    permission = _permissions.get(path.absolute())
    force = permission is not None
    if permission and path.exists() and file_version(path) != permission.version:
        note(f"{path} changed while the command ran, and was left as it is.")
        path = unused_name(path)
    elif permission and permission.is_start and path.exists():
        # Saving with force would mark a hand-written file as generated. Only a renamed controller needs it.
        with warnings.catch_warnings(action="ignore"):
            force = load(path).name != open_controller(controller).name
    save(controller, path, tool=tool, force=force)
    wrote(path)


def save_plot(figure: "Figure", path: Path) -> None:
    """Save a figure to a path that `check_outputs` has allowed."""
    from fuzzyctl.plotting import save_figure

    save_figure(figure, path)
    wrote(path)
