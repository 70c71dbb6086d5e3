"""FALCON (Lin and Lee 1991): self-organised sets and rules, then backpropagation into the sets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.learning.data.rows import Rows
from fuzzyctl.learning.data.task import Fitted, Report, Task
from fuzzyctl.learning.methods.cells import Cells, nearest, set_counts
from fuzzyctl.learning.methods.optimisers import descend
from fuzzyctl.learning.methods.rule_table import RuleTable, labelled, left_to_right
from fuzzyctl.model import Variable, gaussian

_OVERLAP = 2.4
"""The distance to the nearest centre, in sigmas."""


@dataclass(frozen=True)
class Network:
    table: RuleTable
    #: Each rule's output set.
    conclusions: Integers
    #: (sets, 2): centre and width of the inputs' sets, and then of the output's.
    sets: Floats

    def _layers(self, x: Floats) -> tuple[Floats, Floats, Floats, Floats, Floats]:
        """Degrees, strengths, the output sets' levels, their total mass and the outputs."""
        inner, outer = np.split(self.sets, [sum(self.table.counts)])
        degrees = gaussian(x[self.table.owners], inner[:, :1], inner[:, 1:])
        strengths = self.table.minimum(degrees)
        levels = np.minimum((self.conclusions == np.arange(len(outer))[:, None]) @ strengths, 1.0)
        mass = outer[:, 1] @ levels + 1e-300
        return degrees, strengths, levels, mass, outer.prod(axis=1) @ levels / mass

    def errors(self, rows: Rows) -> Floats:
        return np.concatenate([part.y - self._layers(part.x)[-1] for part in rows.chunks(len(self.table))])

    def gradient(self, rows: Rows) -> tuple[float, Floats]:
        """The summed squared error, and its gradient by `sets`."""
        inner, outer = np.split(self.sets, [sum(self.table.counts)])
        degrees, strengths, levels, mass, outputs = self._layers(rows.x)
        errors, leads = rows.y - outputs, outer[:, :1] - outputs
        by_moment = -2 * errors / mass
        by_level = by_moment * outer[:, 1:] * leads * (levels < 1)
        distances = (rows.x[self.table.owners] - inner[:, :1]) / inner[:, 1:]
        by_degree = self.table.blame(degrees, strengths, by_level[self.conclusions])
        by_centre = by_degree * degrees * distances / inner[:, 1:]
        of_inner = np.column_stack([by_centre.sum(axis=1), (by_centre * distances).sum(axis=1)])
        of_outer = np.column_stack([outer[:, 1] * (levels @ by_moment), (levels * leads) @ by_moment])
        return float(errors @ errors), np.vstack([of_inner, of_outer])


def train(
    task: Task,
    *,
    sets: int | Sequence[int] | None = None,
    rules: int | None = None,
    epochs: int = 200,
    patience: int = 60,
) -> Fitted:
    counts, rows = set_counts(task, sets, rules=rules), task.training
    task.require_rows(2 * (sum(counts) + max(counts)), "ask for fewer sets")
    inner = [_self_organised(line, count) for line, count in zip(task.sample.x, counts, strict=True)]
    outer = _self_organised(task.sample.y, max(counts))
    cells = Cells.visited(task, _variables(task, inner), rows)
    table = cells.table[cells.kept(rules)]
    network = Network(table, _strongest_links(table, np.vstack(inner), outer, rows), np.vstack([*inner, outer]))
    bounds = (network.sets * [1, 0.6] - [0.5, 0]).ravel(), (network.sets * [1, 3] + [0.5, 0]).ravel()

    def backpropagate(network: Network, rows: Rows, epochs: int, report: Report[Network]) -> None:
        def changed(values: Floats) -> Network:
            return replace(network, sets=values.reshape(-1, 2))

        def gradient(values: Floats) -> tuple[float, Floats]:
            squares, slope = rows.total(changed(values).gradient, len(table))
            return squares / len(rows), slope.ravel() / len(rows)

        descend(gradient, network.sets.ravel(), bounds, epochs, lambda values, error: report(changed(values), error))

    return _fitted(task, task.train("backpropagation", network, backpropagate, epochs, patience=patience))


def _self_organised(line: Floats, count: int) -> Floats:
    """Competitive learning in batches: from an even start, each centre moves to the mean of the values that it wins."""
    centres = np.linspace(-1, 1, count)
    for _ in range(30):
        winners = nearest(centres, line)
        centres = (np.bincount(winners, line, count) + centres) / (np.bincount(winners, minlength=count) + 1)
    gaps = np.diff(centres)
    closest = np.minimum(np.append(gaps, np.inf), np.insert(gaps, 0, np.inf))
    return np.column_stack([centres, np.maximum(closest, 0.5 / count) / _OVERLAP])


def _strongest_links(table: RuleTable, inner: Floats, outer: Floats, rows: Rows) -> Integers:
    """Each rule's output set: the one that is most often true together with it."""

    def links(part: Rows) -> tuple[Floats]:
        strengths = table.minimum(gaussian(part.x[table.owners], inner[:, :1], inner[:, 1:]))
        return (strengths @ gaussian(part.y[:, None], outer[:, 0], outer[:, 1]),)

    conclusions: Integers = rows.total(links, len(table))[0].argmax(axis=1)
    return conclusions


def _variables(task: Task, sets: Sequence[Floats]) -> list[Variable]:
    return [replace(a, terms=labelled("gaussian", part, part[:, 0])) for a, part in zip(task.inputs, sets, strict=True)]


def _fitted(task: Task, network: Network) -> Fitted:
    """Only the centre and the area of an output set count, so triangles give the same result, and give it exactly."""
    inner, outer = np.split(network.sets, [sum(network.table.counts)])
    inputs = _variables(task, network.table.by_input(inner))
    corners = outer[:, :1] + outer[:, 1:] * [-1, 0, 1]
    terms = labelled("triangle", corners, outer[:, 0])
    reach = np.floor(100 * min(corners.min(), -1)) / 100, np.ceil(100 * max(corners.max(), 1)) / 100
    ordered = sorted(terms, key=lambda term: term.parameters[1])
    output = task.concluding(ordered, range=reach, defuzzifier="centre-of-sums", aggregation="bounded-sum")
    learned = network.table.rules(inputs, output.name, (terms[k].name for k in network.conclusions))
    inputs = [left_to_right(variable) for variable in inputs]
    return Fitted(task.system(inputs, output, learned, conjunction="min", implication="product"), fades=True)
