"""Commands on controller files: list, eval and convert."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import typer

from fuzzyctl.arrays import Floats
from fuzzyctl.cli.common import ControllerArgument, ForceOption, JsonOption, app, note, print_json, print_table
from fuzzyctl.cli.inputs import NEGATIVE_VALUES, input_values, refuse_options
from fuzzyctl.cli.options import option
from fuzzyctl.cli.outputs import check_outputs, save_controller
from fuzzyctl.display import counted
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import remember_result
from fuzzyctl.model import Controller, Status, look_up, respelled

if TYPE_CHECKING:
    from fuzzyctl.engine import Evaluator
    from fuzzyctl.formats import Chunks


_EVENTS = {
    Status.CLAMPED: "an input lay outside its range, and was clamped",
    Status.NO_RULE: "no rule fired, so the output is its fallback",
    Status.SATURATED: "a value was clamped to its limit",
    Status.INVALID: "an input was NaN, so every output is its fallback",
}


@app.command("list")
def list_builtins(as_json: JsonOption = False) -> None:
    """Show the built-in scenarios and controllers."""
    import tomllib

    from fuzzyctl.formats import builtin_controllers, builtin_scenarios, read_text

    found = {
        kind: {name: tomllib.loads(read_text(path)).get("description", "").strip() for name, path in files.items()}
        for kind, files in (("scenarios", builtin_scenarios()), ("controllers", builtin_controllers()))
    }
    if as_json:
        print_json(found)
        return
    for kind, descriptions in found.items():
        print_table([kind.capitalize(), ""], [(name, text.partition("\n")[0]) for name, text in descriptions.items()])
        print()
    print("Try: fuzzyctl simulate SCENARIO --controller CONTROLLER")


@app.command()
def convert(
    controller: ControllerArgument,
    target: Annotated[Path | None, typer.Argument(metavar="FILE", help="A .toml, .fis, .fcl or .fll file.")] = None,
    out: Annotated[Path | None, option("FILE", "Another way to give FILE.")] = None,
    block: Annotated[str | None, option("NAME", "Write only the fuzzy system of this name.")] = None,
    tool: Annotated[
        str | None, option("NAME", "Write for one tool alone: matlab, octave, fuzzylite, pyfuzzylite or jfuzzylogic.")
    ] = None,
    force: ForceOption = False,
) -> None:
    """Write a controller in the format that FILE's extension names."""
    from fuzzyctl.formats import load

    path = target or out
    if path is None or (target and out):
        raise FuzzyctlError("convert writes one file", f"Write: fuzzyctl convert {controller} controller.toml")
    check_outputs(controller=path, start=controller, force=force)
    model = load(controller)
    if block is not None:
        system = look_up(block, {system.name: system for system in model.systems}, "a fuzzy system of the controller")
        model = Controller(system.name, [system], source=model.source)
    save_controller(model, path, tool)


@app.command("eval", context_settings=NEGATIVE_VALUES)
def evaluate(
    controller: ControllerArgument,
    inputs: Annotated[
        list[str] | None,
        typer.Argument(metavar="INPUTS", help="name=value pairs, values in the inputs' order, or a CSV file."),
    ] = None,
    out: Annotated[Path | None, option("FILE.csv", "Write the inputs and outputs to this CSV file.")] = None,
    samples: Annotated[
        int | None, typer.Option(min=2, metavar="N", help="Sample each output range: 101 gives MATLAB's numbers.")
    ] = None,
    with_status: Annotated[bool, typer.Option("--status", help="Add a CSV column of status flags.")] = False,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Evaluate a controller on one input, or on each row of a table."""
    from fuzzyctl.formats import csv_text, load, write_table

    model, words = load(controller), inputs or []
    if out and (out.is_dir() or out.suffix.lower() in (".toml", ".fis", ".fcl", ".fll", ".xlsx", ".json")):
        raise FuzzyctlError("the results are CSV text", "Give a file name that ends in .csv.", file=out)
    refuse_options(words, ["--out", "--samples", "--status", "--force", "--json"])
    is_table = len(words) == 1 and _is_file_name(words[0])
    check_outputs(table=out, input_table=words[0] if is_table else None, force=force)
    chunks = _table_rows(words[0], model) if is_table else iter([np.array([_one_row(words, model)])])

    from fuzzyctl.engine import Evaluator

    run = _Evaluation(Evaluator(model, samples=samples))
    names = [*model.input_names, *model.output_names, *(["status"] if with_status else [])]
    results = (rows[:, : len(names)] for rows in run.results(chunks))
    if out:
        write_table(out, names, results)
        remember_result(out)
    if as_json:
        values = {"file": str(out)} if out else _by_name(model, list(results), is_table)
        print_json(values | run.summary())
    elif out:
        note(f"wrote {counted(run.rows, 'row')} to {out}")
    elif is_table:
        sys.stdout.writelines(csv_text(names, results))
    else:
        for name, value in zip(model.output_names, next(results)[0, len(model.inputs) :], strict=False):
            print(f"{name} = {value:.10g} {model.unit(name)}".rstrip())
    run.report()


class _Evaluation:
    """Evaluates chunks of rows, and counts what happened in them."""

    def __init__(self, evaluator: "Evaluator") -> None:
        self.evaluator = evaluator
        self.rows = 0
        self.counts = dict.fromkeys(_EVENTS, 0)
        self.first_rows: dict[Status, int] = {}

    def results(self, chunks: Iterator[Floats]) -> Iterator[Floats]:
        """Rows of the inputs, the outputs and the status."""
        for inputs in chunks:
            outputs, flags = self.evaluator.with_status(inputs)
            for event in _EVENTS:
                if len(rows := np.flatnonzero(flags & int(event))):
                    self.counts[event] += len(rows)
                    self.first_rows.setdefault(event, self.rows + int(rows[0]) + 1)
            self.rows += len(inputs)
            yield np.column_stack([inputs, outputs, flags])

    def summary(self) -> dict[str, Any]:
        return {"rows": self.rows, "events": {str(event.name).lower(): count for event, count in self.counts.items()}}

    def report(self) -> None:
        if self.evaluator.controller.has_memory:
            what = "this is its first step" if self.rows == 1 else "each row is a first step"
            note(f"note: the controller has memory, and {what}. Use simulate to run it over time.")
        for event, first in self.first_rows.items():
            where = f" ({self.counts[event]:,} of {self.rows:,} rows, first in row {first:,})" if self.rows > 1 else ""
            note(f"warning: {_EVENTS[event]}{where}")


def _by_name(model: Controller, chunks: list[Floats], is_table: bool) -> dict[str, Any]:
    columns = np.concatenate(chunks).T if is_table else chunks[0][0]
    return {
        "inputs": dict(zip(model.input_names, columns, strict=False)),
        "outputs": dict(zip(model.output_names, columns[len(model.inputs) :], strict=False)),
    }


def _is_file_name(word: str) -> bool:
    """Whether a lone word is meant as a file, even a missing one, and not as a value."""
    if "=" in word or not any(map(str.isalpha, word)):
        return Path(word).exists()
    try:
        input_values([word])
    except FuzzyctlError:
        return True
    return False


def _table_rows(path: str, model: Controller) -> Iterator[Floats]:
    from fuzzyctl.formats import read_table

    table = read_table(path)
    table.check_header()
    if not table.has_header and len(table.names) != len(model.inputs):
        cause = (
            f"the table has no header and {len(table.names)} columns, but the controller has {len(model.inputs)} inputs"
        )
        raise FuzzyctlError(cause, f"Add a header that names {', '.join(model.input_names)}.", file=path)
    # By name alone: an input named "2" is not the second column.
    columns = [1 + (table.named(name) if table.has_header else k) for k, name in enumerate(model.input_names)]
    for name, column in zip(model.input_names, columns, strict=True):
        if table.is_time(column):
            fix = "Give plain numbers. A spreadsheet may have taken 1.2 for a date."
            raise FuzzyctlError(f"the column for '{name}' holds dates or clock times", fix, file=path)
        if table.is_percentage(column) and model.unit(name) != "%":
            cause = f"the column for '{name}' holds percentages, and 50% may stand for 50 or for 0.5"
            raise FuzzyctlError(cause, 'Give plain numbers, or give the input the unit "%".', file=path)
    return _with_notes(table.chunks(columns, finite=False))


def _with_notes(chunks: "Chunks") -> Iterator[Floats]:
    yield from chunks
    for skipped in chunks.skipped:
        note(f"note: {skipped}")


def _one_row(words: list[str], model: Controller) -> list[float]:
    names, values = model.input_names, input_values(words)
    example = f"Give {' '.join(f'{name}=…' for name in names)}, or a CSV file."
    if isinstance(values, list):
        if len(values) != len(names):
            raise FuzzyctlError(f"the controller has {len(names)} inputs, not {len(values)}", example)
        return values
    values = respelled(values, names, "an input")
    if missing := [name for name in names if name not in values]:
        raise FuzzyctlError(f"no value is given for {', '.join(missing)}", example)
    return [values[name] for name in names]
