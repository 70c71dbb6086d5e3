"""FALCON (Lin and Lee 1991): self-organised sets and rules, then backpropagation into the sets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import Function, Value, parameter
from fuzzyctl.learning.data.rows import Rows
from fuzzyctl.learning.data.task import EpochReport, Fitted, Task
from fuzzyctl.learning.methods.optimisers import descend
from fuzzyctl.learning.methods.rule_table import RuleTable, labelled, left_to_right
from fuzzyctl.learning.methods.variants import OpenSystem, Variant, learner_space
from fuzzyctl.learning.methods.visited_cells import VisitedCells, nearest, set_counts
from fuzzyctl.model import Term, Variable, gaussian

_OVERLAP = 2.4
"""The distance to the nearest centre, in sigmas."""
_CENTRES = -1.5, 1.5
"""Where centres may go. A weighted mean reaches the target's extremes only if they may lie beyond those."""
_STRETCH = 0.6, 3.0
"""The least and the greatest width of a set, relative to its start."""


class FalconNetwork(OpenSystem):
    """FALCON's layers, whose values are the centre and the width of each input set and then of each output set.

    The engine computes the same map, but integrates the output sets in a routine that has no derivative by their
    corners. So the layers are traced here, with the centre of sums in closed form.

    Args:
        task: Says how the rows are scaled.
        table: The rules' conditions.
        conclusions: The index of each rule's output set.
        sets: For each input and then for the output, a row of centre and width for each set.
    """

    def __init__(self, task: Task, table: RuleTable, conclusions: Integers, sets: Sequence[Floats]) -> None:
        self.table, self.conclusions = table, conclusions
        output = task.output_variable(_gaussians(sets[-1]), range=_CENTRES, defuzzifier="weighted-average")
        system = task.system([replace(variable, range=_CENTRES) for variable in _inputs(task, sets[:-1])], output, [])
        super().__init__(task, learner_space(system, ["sets"], stretch=_STRETCH, readable=False))

    @cached_property
    def function(self) -> Function:
        """The output as a function of the inputs and of the sets' centres and widths."""
        table, task = self.table, self.task
        sets = [(parameter(k), parameter(k + 1)) for k in range(0, len(self.space), 2)]

        def layers(*signals: Value) -> list[Value]:
            x = [(signal - axis.offset) / axis.scale for signal, axis in zip(signals, task.inputs, strict=True)]
            degrees = [gaussian(x[j], *sets[k]) for k, j in enumerate(table.input_of_set)]
            strengths = [reduce(np.minimum, [degrees[k] for k in rule]) for rule in table.sets_of_rule]
            area, moment = 1e-300, 0.0
            for k, (centre, width) in enumerate(sets[len(degrees) :]):
                level = np.minimum(sum(strengths[rule] for rule in np.flatnonzero(self.conclusions == k)), 1.0)
                area, moment = area + level * width, moment + level * width * centre
            return [task.output.offset + task.output.scale * (moment / area)]

        return Function.trace(layers, len(task.inputs))

    def fitted(self, values: Floats) -> Fitted:
        """The network at these `values` as a fuzzy system.

        Only the centre and the area of an output set count, so triangles give the same result, and give it exactly.
        """
        task, (input_sets, output_sets) = self.task, np.split(values.reshape(-1, 2), [sum(self.table.counts)])
        inputs = _inputs(task, self.table.by_input(input_sets))
        corners = output_sets[:, :1] + output_sets[:, 1:] * [-1, 0, 1]
        terms = labelled("triangle", corners, output_sets[:, 0])
        ends = np.floor(100 * min(corners.min(), -1)) / 100, np.ceil(100 * max(corners.max(), 1)) / 100
        ordered = sorted(terms, key=lambda term: term.parameters[1])
        output = task.output_variable(ordered, range=ends, defuzzifier="centre-of-sums", aggregation="bounded-sum")
        rules = self.table.rules(inputs, output.name, (terms[k].name for k in self.conclusions))
        inputs = [left_to_right(variable) for variable in inputs]
        return Fitted(task.system(inputs, output, rules, conjunction="min", implication="product"), fades=True)


def train(
    task: Task,
    *,
    sets: int | Sequence[int] | None = None,
    rules: int | None = None,
    epochs: int = 200,
    patience: int = 60,
) -> Fitted:
    """Place the sets, link each visited cell to an output set, and then backpropagate.

    Args:
        task: What to fit.
        sets: The number of sets for every input, or for each.
        rules: The most rules.
        epochs: The most epochs.
        patience: Stop after this many epochs without a new best.
    """
    counts, rows = set_counts(task, sets, rules=rules), task.training
    task.require_rows(2 * (sum(counts) + max(counts)), "ask for fewer sets")
    input_sets = [_self_organised(column, count) for column, count in zip(task.sample.x, counts, strict=True)]
    output_sets = _self_organised(task.sample.y, max(counts))
    cells = VisitedCells.of(task, _inputs(task, input_sets), rows)
    table = cells.table[cells.kept(rules)]
    conclusions = _strongest_links(table, np.vstack(input_sets), output_sets, rows)
    network = FalconNetwork(task, table, conclusions, [*input_sets, output_sets])
    best = task.train("backpropagation", Variant.at_start(network), _backpropagate, epochs, patience=patience)
    return network.fitted(best.values)


def _backpropagate(variant: Variant, rows: Rows, epochs: int, report: EpochReport[Variant]) -> None:
    """The sets keep no order, so any values within the bounds are valid."""
    descend(
        lambda values: replace(variant, values=values).gradient(rows),
        variant.values,
        variant.bounds,
        epochs,
        lambda values, error: report(replace(variant, values=values), error),
    )


def _self_organised(column: Floats, count: int) -> Floats:
    """Competitive learning in batches: from an even start, each centre moves to the mean of the values that it wins."""
    centres = np.linspace(-1, 1, count)
    for _ in range(30):
        winners = nearest(centres, column)
        centres = (np.bincount(winners, column, count) + centres) / (np.bincount(winners, minlength=count) + 1)
    gaps = np.diff(centres)
    closest = np.minimum(np.append(gaps, np.inf), np.insert(gaps, 0, np.inf))
    return np.column_stack([centres, np.maximum(closest, 0.5 / count) / _OVERLAP])


def _strongest_links(table: RuleTable, input_sets: Floats, output_sets: Floats, rows: Rows) -> Integers:
    """Each rule's output set: the one that is most often true together with it."""

    def links(part: Rows) -> tuple[Floats]:
        strengths = table.minimum(gaussian(part.x[table.input_of_set], input_sets[:, :1], input_sets[:, 1:]))
        return (strengths @ gaussian(part.y[:, None], output_sets[:, 0], output_sets[:, 1]),)

    conclusions: Integers = rows.total(links, len(table))[0].argmax(axis=1)
    return conclusions


def _gaussians(sets: Floats) -> tuple[Term, ...]:
    return labelled("gaussian", sets, sets[:, 0])


def _inputs(task: Task, sets: Sequence[Floats]) -> list[Variable]:
    return [replace(axis, terms=_gaussians(own)) for axis, own in zip(task.inputs, sets, strict=True)]
