"""NEFPROX (Nauck and Kruse): rules from the rows' best sets, then heuristic shifts of the shared triangles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.learning.data.rows import Rows, tidy
from fuzzyctl.learning.data.task import Fitted, Report, Task
from fuzzyctl.learning.methods.cells import Cells, nearest, partitioned, set_counts
from fuzzyctl.learning.methods.rule_table import labels
from fuzzyctl.learning.methods.triangles import Triangles, in_order
from fuzzyctl.model import partition


@dataclass(frozen=True)
class Perceptron:
    conditions: Triangles
    #: The output sets' peaks, and each rule's one of them.
    peaks: Floats
    conclusions: Integers
    fallback: float

    def outputs(self, strengths: Floats) -> Floats:
        totals = strengths.sum(axis=0)
        return np.where(totals > 0, self.peaks[self.conclusions] @ strengths / totals, self.fallback)

    def errors(self, rows: Rows) -> Floats:
        parts = rows.chunks(len(self.conclusions))
        return np.concatenate([part.y - self.outputs(self.conditions.strengths(part.x)) for part in parts])

    def wishes(self, rows: Rows) -> tuple[float, Floats, Floats, Floats, Floats]:
        """The squared error; the input sets' wishes and use; and the rules' weighted errors and use."""
        degrees = self.conditions.degrees(rows.x)
        strengths = self.conditions.table.minimum(degrees)
        outputs = self.outputs(strengths)
        errors = rows.y - outputs
        # A rule helps if its conclusion lies on the target's side of the output.
        signals = (self.peaks[self.conclusions, None] - outputs) * errors
        wishes = self.conditions.wishes(rows.x, degrees, strengths, signals)
        return float(errors @ errors), wishes, degrees.sum(axis=1), strengths @ errors, strengths.sum(axis=1)


def train(
    task: Task,
    *,
    sets: int | Sequence[int] | None = None,
    rules: int | None = None,
    epochs: int = 200,
    rate: float = 0.1,
    patience: int = 60,
) -> Fitted:
    counts = set_counts(task, sets, rules=rules)
    cells = Cells.visited(task, partitioned(task.inputs, counts), task.training)
    kept, peaks = cells.kept(rules), np.linspace(-1, 1, max(counts))
    conclusions = nearest(peaks, cells.means(task.training.y)[kept])
    model = Perceptron(Triangles.even(cells.table[kept]), peaks, conclusions, float(task.training.y.mean()))
    model = task.train("set learning", model, partial(_shift_sets, rate=rate), epochs, patience=patience)
    inputs, names = model.conditions.variables(task.inputs), labels(len(peaks))
    output = task.concluding(partition(names, tidy(model.peaks)), defuzzifier="weighted-average")
    learned = model.conditions.table.rules(inputs, output.name, (names[k] for k in model.conclusions))
    return Fitted(task.system(inputs, output, learned, conjunction="min"))


def _shift_sets(model: Perceptron, rows: Rows, epochs: int, report: Report[Perceptron], *, rate: float) -> None:
    count = len(model.peaks)
    for _ in range(epochs):
        squares, wishes, use, errors, strengths = rows.total(model.wishes, len(model.conclusions))
        if not report(model, squares / len(rows)) or squares == 0:
            return
        # Measuring the signals by the present error and the output sets' spacing keeps the steps useful as it falls.
        size = np.sqrt(squares / len(rows)) * 2 / (count - 1)
        conditions = model.conditions.moved(rate * wishes / (size * (use[:, None] + 1)))
        shifts = np.bincount(model.conclusions, errors, count) / (np.bincount(model.conclusions, strengths, count) + 1)
        model = replace(model, conditions=conditions, peaks=in_order(model.peaks + min(5 * rate, 1) * shifts))
