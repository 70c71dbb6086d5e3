"""The files that `fuzzyctl tune` writes. They are checked before the search, and written after it."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from fuzzyctl import formats
from fuzzyctl.cli.common import note
from fuzzyctl.cli.outputs import check_outputs, is_start, save_controller, save_plot, unused_name
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike, ResultKind
from fuzzyctl.model import Controller
from fuzzyctl.tuning import Front, Tuning


@dataclass(frozen=True)
class TuningOutputs:
    """The paths that the options of `tune` give, and whether --force allows replacing any file."""

    out: Path | None
    baseline: Path | None
    front: Path | None
    plot: Path | None
    checkpoint: Path | None
    force: bool

    def check(self, scenario: str, start: PathLike | None) -> None:
        others: list[tuple[Path | None, ResultKind | None]] = [(self.checkpoint, None)]
        if self.front:
            others += [(self.front / "front.csv", "table"), (self.front / "front.png", "picture")]
            members = (path for path in self.front.glob("front-*.toml") if path.stem.removeprefix("front-").isdigit())
            others += [(path, "controller") for path in members]
        check_outputs(
            controller=self.out,
            baseline=self.baseline,
            plot=self.plot,
            others=others,
            scenario=scenario,
            start=start,
            force=self.force,
        )

    def write(self, result: Tuning) -> None:
        if not self.out:
            note("The result was not saved: add --out FILE.")
        elif is_start(self.out) and not result.improved:
            note(f"left {self.out} as it was")
        elif path := _destination(self.out, result):
            _save(result.controller, path)
        if self.baseline and not result.baseline:
            note(f"The baseline was not tuned, so {self.baseline} was not written.")
        elif self.baseline and result.baseline and (path := _destination(self.baseline, result)):
            _save(result.baseline, path)
        if self.plot and (path := _destination(self.plot, result)):
            save_plot(result.plot(), path)
        if self.front and result.front and (path := _destination(self.front, result)):
            self._write_front(result.front, path)

    def _write_front(self, front: Front, folder: Path) -> None:
        try:
            front.write(folder, force=self.force)
        except FuzzyctlError as error:
            # A file of the earlier front was edited during the search.
            note(f"{error.file}: {error.cause}.")
            front.write(folder := unused_name(folder))
        note(f"wrote the front's {len(front.controllers)} controllers and front.csv to {folder}")
        save_plot(front.plot(), folder / "front.png")


def _destination(path: Path, result: Tuning) -> Path | None:
    """Where a file goes, if anywhere. An interrupted run must not replace what a finished one may have written.

    It may replace its own start, since it has been measured against that.
    """
    is_empty = not path.exists() or (not any(path.iterdir()) if path.is_dir() else not path.stat().st_size)
    if result.stop != "interrupted" or is_empty or is_start(path):
        return path
    note(f"The run was interrupted, so it left {path} as it was.")
    return unused_name(path.with_stem(f"{path.stem}-interrupted")) if result.improved else None


def check_format(controller: Controller | None, path: Path | None) -> None:
    """Refuse a path whose format cannot hold this controller. Only the native format holds them all."""
    if path and formats.controller_format(path) != "native" and controller:
        with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
            try:
                formats.save(controller, Path(folder, path.name))
            except FuzzyctlError as error:
                raise FuzzyctlError(error.cause, error.fix, file=path) from None


def _save(controller: Controller, path: Path) -> None:
    """Save under the file's name. If tuning added what the format cannot hold, keep the work in the native format."""
    if not is_start(path):
        controller = _renamed(controller, path.stem)
    try:
        save_controller(controller, path)
    except FuzzyctlError as error:
        if formats.controller_format(path) == "native":
            raise
        formats.save(controller, native := unused_name(Path(f"{path}.toml")))
        raise FuzzyctlError(error.cause, f"The controller is in {native} instead.", file=path) from None


def _renamed(controller: Controller, name: str) -> Controller:
    """A fuzzy system that is the whole controller shares its name, and is renamed with it."""
    if controller.blocks == controller.systems and [block.name for block in controller.blocks] == [controller.name]:
        return replace(controller, name=name, blocks=(replace(controller.systems[0], name=name),))
    return replace(controller, name=name)
