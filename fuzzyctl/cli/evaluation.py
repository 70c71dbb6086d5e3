"""The work of `fuzzyctl eval`: reading rows of inputs, evaluating them, and counting what happened."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.cli.common import note
from fuzzyctl.cli.inputs import input_values
from fuzzyctl.engine import Evaluator
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats import Chunks, read_table
from fuzzyctl.model import Controller, Status, respelled

_EVENTS = {
    Status.CLAMPED: "an input lay outside its range, and was clamped",
    Status.NO_RULE: "no rule fired, so the output is its fallback",
    Status.SATURATED: "a value was clamped to its limit",
    Status.INVALID: "an input was NaN, so every output is its fallback",
}


class Evaluation:
    """Evaluates chunks of rows, and counts what happened in them."""

    def __init__(self, evaluator: Evaluator) -> None:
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


def values_by_name(model: Controller, chunks: list[Floats], is_table: bool) -> dict[str, Any]:
    """The inputs and outputs for --json: a list for each signal of a table, and else a number."""
    columns = np.concatenate(chunks).T if is_table else chunks[0][0]
    return {
        "inputs": dict(zip(model.input_names, columns, strict=False)),
        "outputs": dict(zip(model.output_names, columns[len(model.inputs) :], strict=False)),
    }


def is_file_name(word: str) -> bool:
    """Whether a lone word is meant as a file, even a missing one, and not as a value."""
    if "=" in word or not any(map(str.isalpha, word)):
        return Path(word).exists()
    try:
        input_values([word])
    except FuzzyctlError:
        return True
    return False


def table_rows(path: str, model: Controller) -> Iterator[Floats]:
    """The columns of a table that hold the controller's inputs, some thousand rows at a time."""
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


def _with_notes(chunks: Chunks) -> Iterator[Floats]:
    yield from chunks
    for skipped in chunks.skipped:
        note(f"note: {skipped}")


def one_row(words: list[str], model: Controller) -> Iterator[Floats]:
    """The values on the command line, as a table of one row."""
    return iter([np.array([_ordered_values(words, model)])])


def _ordered_values(words: list[str], model: Controller) -> list[float]:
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
