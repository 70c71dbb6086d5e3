"""A rule base as HTML tables, which stay legible on a narrow screen and can light up with the sliders."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import product

from fuzzyctl.analysis import table_row
from fuzzyctl.analysis.figures import set_ranks, sets_in_order
from fuzzyctl.model import FuzzySystem, Output, Variable

_MOST_COLUMNS, _MOST_ROWS = 15, 50


@dataclass(frozen=True)
class Cell:
    #: The numbers of the rules for this combination of sets, from 1.
    rules: list[int]
    #: What they conclude.
    text: str
    #: From -1 for the output's lowest set to 1 for its highest.
    rank: float


@dataclass(frozen=True)
class RuleGridView:
    """The rules for one output, with a column for each set of one input and a row for each combination of the rest."""

    output: str
    row_inputs: list[str]
    column_input: str
    columns: list[str]
    rows: dict[tuple[str, ...], list[Cell]]

    @property
    def width(self) -> int:
        """About how many characters the table needs across."""
        headings = sum(max(map(len, names)) + 1 for names in zip(*self.rows, strict=True))
        columns = zip(self.columns, *([cell.text for cell in row] for row in self.rows.values()), strict=True)
        return headings + sum(max(len(word) for text in texts for word in text.split()) + 1 for texts in columns)


def rule_tables(system: FuzzySystem) -> list[RuleGridView]:
    """Arrange a rule base as a table for each output.

    Args:
        system: The fuzzy system.

    Returns:
        Nothing if some rule does not name exactly one set of every input, or if the tables would be large and sparse.
    """
    conditions = [table_row(rule.condition) or {} for rule in system.rules]
    if not conditions or any(sets.keys() != set(system.reads) for sets in conditions):
        return []
    *down, across = system.inputs
    row_count = math.prod(len(variable.terms) for variable in down)
    if len(across.terms) > _MOST_COLUMNS or row_count > min(_MOST_ROWS, max(4 * len(conditions), _MOST_COLUMNS)):
        return []
    return [_table(system, conditions, down, across, output) for output in system.outputs]


def _table(
    system: FuzzySystem, conditions: list[dict[str, str]], down: list[Variable], across: Variable, output: Output
) -> RuleGridView:
    ranks = set_ranks(output)
    entries: defaultdict[tuple[str, ...], list[tuple[int, str, float]]] = defaultdict(list)
    for number, (rule, sets) in enumerate(zip(system.rules, conditions, strict=True), 1):
        for conclusion in rule.conclusions:
            if conclusion.variable == output.name:
                weight = [f"×{rule.weight:.2g}"] if rule.weight != 1 else []
                text = " ".join([*conclusion.strength_hedges, *conclusion.hedges, conclusion.term, *weight])
                entries[tuple(sets[name] for name in system.reads)].append((number, text, ranks[conclusion.term]))

    def cell(sets: tuple[str, ...]) -> Cell:
        if sets not in entries:
            return Cell([], "–", 0.0)
        numbers, texts, cell_ranks = zip(*entries[sets], strict=True)
        return Cell(list(numbers), " / ".join(texts), sum(cell_ranks) / len(cell_ranks))

    columns = sets_in_order(across)
    rows = {row: [cell((*row, column)) for column in columns] for row in product(*map(sets_in_order, down))}
    return RuleGridView(output.name, [variable.name for variable in down], across.name, columns, rows)
