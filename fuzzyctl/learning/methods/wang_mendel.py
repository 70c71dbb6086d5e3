"""Wang and Mendel (1992): each row proposes the rule of its best sets, and the surest proposal wins its cell."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fuzzyctl.arrays import Integers
from fuzzyctl.learning.data.outputs import centre_and_area
from fuzzyctl.learning.data.rows import change
from fuzzyctl.learning.data.task import Fitted, Task
from fuzzyctl.learning.methods.cells import Cells, best_sets, even_sets, nearest, partitioned, set_counts
from fuzzyctl.learning.methods.rule_table import ANY, RuleTable
from fuzzyctl.model import FuzzySystem, RuleBase


def train(task: Task, *, sets: int | Sequence[int] | None = None, rules: int | None = None) -> Fitted:
    return Fitted(proposed_rules(task, sets, rules))


def proposed_rules(task: Task, sets: int | Sequence[int] | None, rules: int | None) -> FuzzySystem:
    task.refuse_with_start(sets=sets)
    frame = task.start or _without_rules(task, set_counts(task, sets, rules=rules))
    (output,), y = frame.outputs, task.training.y
    gain, shift = change(output, task.output)
    peaks = gain * np.array([centre_and_area(term, output)[0] for term in output.terms]) + shift
    cells = Cells.visited(task, frame.inputs, task.training)
    conclusions, degrees = best_sets(output, task.output, y)
    if not degrees.all():
        # Singletons, or sets with gaps between them: the nearest one serves.
        conclusions = nearest(peaks, y)
        degrees = 1 / (1 + len(peaks) * np.abs(y - peaks[conclusions]))
    surest_last = np.lexsort((cells.degrees * degrees, cells.homes))
    winners = surest_last[np.cumsum(np.bincount(cells.homes)) - 1]
    kept = _unclaimed(cells.table, cells.kept(rules), frame)
    terms = [output.terms[conclusion].name for conclusion in conclusions[winners[kept]]]
    first, *others = frame.rule_bases or [RuleBase([])]
    learned = cells.table[kept].rules(frame.inputs, output.name, terms)
    return replace(frame, rule_bases=(replace(first, rules=(*first.rules, *learned)), *others))


def _without_rules(task: Task, counts: Sequence[int]) -> FuzzySystem:
    output = task.concluding(even_sets(max(counts)), defuzzifier="weighted-average")
    return task.system(partitioned(task.inputs, counts), output, [], conjunction="product")


def _unclaimed(table: RuleTable, cells: Integers, system: FuzzySystem) -> Integers:
    """The cells that the system has no rule for: what a person wrote stands."""
    for written in RuleTable.of(system).cells:
        if (written != ANY).any():
            cells = cells[((table.cells[cells] != written) & (written != ANY)).any(axis=1)]
    return cells
