"""What the commands share: the application, its common options, and how results and progress are shown."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from fuzzyctl.cli.options import option
from fuzzyctl.display import aligned, number

app = typer.Typer(
    help="Fuzzy control for embedded controllers: design, simulate, tune or learn, and export verified C.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

ControllerArgument = Annotated[
    str, typer.Argument(metavar="CONTROLLER", help="A controller file, or a built-in name such as pendulum/expert.")
]
ScenarioArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A scenario file, or a built-in name such as pendulum.")
]
ControllerOption = Annotated[str | None, option("C", "A controller file or built-in name. Default: the scenario's.")]
EpisodesOption = Annotated[int, typer.Option(min=1, metavar="N", help="How many random episodes score the result.")]
SeedOption = Annotated[int, typer.Option(min=0, metavar="N", help="The same seed gives the same result.")]
ThreadsOption = Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: one for each core.")]
PlotOption = Annotated[Path | None, option("FILE", "Also draw the result, as .png, .svg or .pdf.")]
ForceOption = Annotated[bool, typer.Option("--force", help="Replace a file even if it is not an earlier result.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]


def print_json(result: Mapping[str, Any]) -> None:
    """Print one strict JSON object on stdout. A number that is not finite becomes null."""
    print(json.dumps(_plain(result), indent=2))


def _plain(value: Any) -> Any:
    # NumPy's arrays and numbers are known by their method, so that `--help` need not import NumPy.
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns on stdout."""
    cells = ([number(cell) if isinstance(cell, float) else str(cell) for cell in row] for row in rows)
    print(aligned([header, *cells]))


def note(message: str) -> None:
    """Print a remark on stderr, so that stdout holds only the result."""
    typer.echo(message, err=True)


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """Show a bar on stderr. It yields a function that takes the share done, from 0 to 1, and a short remark."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (BarColumn(24), TaskProgressColumn(), TimeRemainingColumn())
    remark = TextColumn("{task.fields[remark]}", markup=False)
    with Progress(title, *columns, remark, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task(title, total=1.0, remark="")
        yield lambda done, text: bar.update(task, completed=done, remark=text)
