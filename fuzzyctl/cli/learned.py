"""What fit, learn and distill share: their options for the result, and how it is shown and saved."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fuzzyctl.cli.options import option
from fuzzyctl.cli.outputs import save_controller, save_plot, show
from fuzzyctl.errors import FuzzyctlError

if TYPE_CHECKING:
    from fuzzyctl.learning import Fit, Learning, Repair

OutOption = Annotated[Path | None, option("FILE", "Save the controller.")]
KeepOption = Annotated[bool, typer.Option("--keep", help="Save the controller even if the run did not succeed.")]


def finish(result: "Fit | Learning | Repair", out: Path | None, plot: Path | None, keep: bool, as_json: bool) -> None:
    """Show a result and save its files. If the run did not succeed, raise an error that says why."""
    if out and (result.succeeded or keep):
        save_controller(result.controller, out)
    show(result, as_json)
    if plot:
        save_plot(result.plot(), plot)
    if result.fault:
        cause, fix = result.fault
        unsaved = " Nothing was saved; --keep saves it anyway." if out and not keep else ""
        raise FuzzyctlError(cause, fix + unsaved)
