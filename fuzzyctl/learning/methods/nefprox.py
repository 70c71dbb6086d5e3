"""NEFPROX (Nauck and Kruse): rules from the rows' best sets, then heuristic shifts of the shared triangles."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.learning.data.rows import Rows, tidy
from fuzzyctl.learning.data.task import EpochReport, Fitted, Task
from fuzzyctl.learning.methods.rule_table import labels
from fuzzyctl.learning.methods.shared_sets import STRETCH, SharedSets
from fuzzyctl.learning.methods.variants import learner_space
from fuzzyctl.learning.methods.visited_cells import VisitedCells, nearest, partitioned, set_counts
from fuzzyctl.model import Term, partition
from fuzzyctl.parameters import ParameterSpace


@dataclass(frozen=True)
class _NefproxNetwork:
    conditions: SharedSets
    #: The peak of each output set, and the index of the set that each rule concludes.
    peaks: Floats
    conclusions: Integers
    fallback: float

    def outputs(self, strengths: Floats) -> Floats:
        totals = strengths.sum(axis=0)
        return np.where(totals > 0, self.peaks[self.conclusions] @ strengths / totals, self.fallback)

    def errors(self, rows: Rows) -> Floats:
        parts = rows.chunks(len(self.conclusions))
        return np.concatenate([part.y - self.outputs(self.conditions.strengths(part.x)) for part in parts])

    def sums(self, rows: Rows) -> tuple[float, Floats, Floats, Floats, Floats]:
        """Summed over the rows: the squared error; each set's updates and degree; each rule's error and strength."""
        degrees = self.conditions.degrees(rows.x)
        strengths = self.conditions.table.minimum(degrees)
        outputs = self.outputs(strengths)
        errors = rows.y - outputs
        # A rule helps if its conclusion lies on the target's side of the output.
        signals = (self.peaks[self.conclusions, None] - outputs) * errors
        updates = self.conditions.updates(rows.x, degrees, strengths, signals)
        return float(errors @ errors), updates, degrees.sum(axis=1), strengths @ errors, strengths.sum(axis=1)


def train(
    task: Task,
    *,
    sets: int | Sequence[int] | None = None,
    rules: int | None = None,
    epochs: int = 200,
    rate: float = 0.1,
    patience: int = 60,
) -> Fitted:
    """Make a rule for each visited cell, and then shift the sets.

    Args:
        task: What to fit.
        sets: The number of sets for every input, or for each.
        rules: The most rules.
        epochs: The most epochs.
        rate: The learning rate.
        patience: Stop after this many epochs without a new best.
    """
    counts = set_counts(task, sets, rules=rules)
    cells = VisitedCells.of(task, partitioned(task.inputs, counts), task.training)
    kept, peaks, names = cells.kept(rules), np.linspace(-1, 1, max(counts)), labels(max(counts))
    conclusions = nearest(peaks, cells.means(task.training.y)[kept])
    network = _NefproxNetwork(
        SharedSets.even(task.inputs, cells.table[kept]), peaks, conclusions, task.training.y.mean()
    )
    # Only the peaks of the output sets count, so they are learned as singletons.
    singletons = task.output_variable(Term(name, "constant", (peak,)) for name, peak in zip(names, peaks, strict=True))
    peak_space = learner_space(
        task.system(partitioned(task.inputs, counts), singletons, []), ["output-sets"], stretch=STRETCH
    )
    improve = partial(_shift_sets, rate=rate, peak_space=peak_space)
    network = task.train("set learning", network, improve, epochs, patience=patience)
    inputs = network.conditions.variables()
    output = task.output_variable(partition(names, tidy(network.peaks)), defuzzifier="weighted-average")
    learned = network.conditions.table.rules(inputs, output.name, (names[k] for k in network.conclusions))
    return Fitted(task.system(inputs, output, learned, conjunction="min"))


def _shift_sets(
    network: _NefproxNetwork,
    rows: Rows,
    epochs: int,
    report: EpochReport[_NefproxNetwork],
    *,
    rate: float,
    peak_space: ParameterSpace,
) -> None:
    count, conclusions = len(network.peaks), network.conclusions
    for _ in range(epochs):
        squares, updates, degrees, errors, strengths = rows.total(network.sums, len(conclusions))
        if not report(network, squares / len(rows)) or squares == 0:
            return
        # Dividing by the present error and by the output sets' spacing keeps the steps useful as the error falls.
        size = np.sqrt(squares / len(rows)) * 2 / (count - 1)
        conditions = network.conditions.updated(rate * updates / (size * (degrees[:, None] + 1)))
        shifts = np.bincount(conclusions, errors, count) / (np.bincount(conclusions, strengths, count) + 1)
        peaks = peak_space.project(network.peaks + min(5 * rate, 1) * shifts)
        network = replace(network, conditions=conditions, peaks=peaks)
