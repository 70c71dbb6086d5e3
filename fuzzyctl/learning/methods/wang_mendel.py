"""Wang and Mendel (1992): each row proposes the rule of its best sets, and the strongest proposal wins its cell."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fuzzyctl.arrays import Integers
from fuzzyctl.learning.data.outputs import centre_and_area
from fuzzyctl.learning.data.rows import change
from fuzzyctl.learning.data.task import Fitted, Task
from fuzzyctl.learning.methods.rule_table import ANY, RuleTable
from fuzzyctl.learning.methods.visited_cells import VisitedCells, best_sets, even_sets, nearest, partitioned, set_counts
from fuzzyctl.model import FuzzySystem, RuleBase


def train(task: Task, *, sets: int | Sequence[int] | None = None, rules: int | None = None) -> Fitted:
    """The `proposed_rules` for a `task`, with so many `sets` an input and at most so many `rules`."""
    return Fitted(proposed_rules(task, sets, rules))


def proposed_rules(task: Task, sets: int | Sequence[int] | None, rules: int | None) -> FuzzySystem:
    """A system with a rule for each visited cell. The rules of the task's start stay, and keep their cells.

    Args:
        task: What to fit.
        sets: The number of sets for every input, or for each.
        rules: The most rules.
    """
    task.refuse_with_start(sets=sets)
    system = task.start or _without_rules(task, set_counts(task, sets, rules=rules))
    (output,), y = system.outputs, task.training.y
    gain, shift = change(output, task.output)
    peaks = gain * np.array([centre_and_area(term, output)[0] for term in output.terms]) + shift
    cells = VisitedCells.of(task, system.inputs, task.training)
    conclusions, degrees = best_sets(output, task.output, y)
    if not degrees.all():
        # Singletons, or sets with gaps between them: the nearest one serves.
        conclusions = nearest(peaks, y)
        degrees = 1 / (1 + len(peaks) * np.abs(y - peaks[conclusions]))
    strongest_last = np.lexsort((cells.degrees * degrees, cells.cell_of_row))
    winners = strongest_last[np.cumsum(np.bincount(cells.cell_of_row)) - 1]
    kept = _cells_without_rule(cells.table, cells.kept(rules), system)
    terms = [output.terms[conclusion].name for conclusion in conclusions[winners[kept]]]
    first, *others = system.rule_bases or [RuleBase([])]
    learned = cells.table[kept].rules(system.inputs, output.name, terms)
    return replace(system, rule_bases=(replace(first, rules=(*first.rules, *learned)), *others))


def _without_rules(task: Task, counts: Sequence[int]) -> FuzzySystem:
    output = task.output_variable(even_sets(max(counts)), defuzzifier="weighted-average")
    return task.system(partitioned(task.inputs, counts), output, [], conjunction="product")


def _cells_without_rule(table: RuleTable, cells: Integers, system: FuzzySystem) -> Integers:
    """Those of the cells for which the system has no rule yet."""
    for written in RuleTable.of(system).cells:
        if (written != ANY).any():
            cells = cells[((table.cells[cells] != written) & (written != ANY)).any(axis=1)]
    return cells
