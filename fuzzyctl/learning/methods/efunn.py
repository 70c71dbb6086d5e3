"""EFuNN (Kasabov): in one pass, a node for each new kind of row, holding its fuzzified inputs and target."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import branching, kernel
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.data.rows import Rows, tidy
from fuzzyctl.learning.data.task import Fitted, Task
from fuzzyctl.learning.methods.optimisers import solve
from fuzzyctl.learning.methods.rule_table import RuleTable
from fuzzyctl.learning.methods.visited_cells import VisitedCells, partitioned
from fuzzyctl.model import Term

_OUTPUT_NODES = 4
"""How many of the most active nodes give the output."""
_MERGE_DISTANCE = 0.1
"""Nodes whose scaled outputs are closer than this can be merged."""
_UNUSUAL_RATIO = 4.0
"""An error this many times the usual one is unusual. For normal noise that is 2.7 standard deviations."""
_ADAPTATION = 0.001
"""The least share by which a row moves the usual error. It is small, so that a changed plant stays unusual for long."""
_SPREAD, _LEAST_RIDGE = 0.15, 0.01
"""How far a rule's constant is expected to lie from the mean of its own nodes, and the least ridge penalty."""


class EfunnState(NamedTuple):
    """Arrays with room for the most nodes allowed."""

    #: (inputs + 1, sets, nodes): each node's degrees in the sets of each input, and last of the target.
    degrees: Floats
    #: For each node, the rows that it has absorbed, and the number of the last of them.
    support: Floats
    last_used: Integers
    #: The number of nodes, of rows seen, and of those that count for the usual error.
    totals: Integers
    #: As the one element, the running median of the error. While nodes are free, only rows near one count.
    usual_error: Floats


class Learner:
    """EFuNN's nodes, which start empty.

    Args:
        inputs: The number of inputs.
        sets: The number of sets for every input and for the target.
        nodes: The most nodes.
        rules: The most rules that are made of the nodes.
        threshold: A row that activates no node this much makes a new node.
        tolerance: So does a row whose error is unusual, and above this share of the target's range.
        rate: The least share by which a row moves the node that absorbs it.
    """

    def __init__(
        self,
        inputs: int,
        *,
        sets: int | None = None,
        nodes: int = 500,
        rules: int | None = None,
        threshold: float = 0.9,
        tolerance: float = 0.01,
        rate: float = 0.1,
    ) -> None:
        sets = sets or (7 if inputs <= 4 else 3)
        if not isinstance(sets, int):
            raise FuzzyctlError("efunn has the same number of sets for every input", "Give one number.")
        self._settings, self._rules = (threshold, 2 * tolerance, min(rate, 1.0)), rules
        self._peaks = np.linspace(-1, 1, sets)
        counters = np.zeros(nodes, dtype=np.intp), np.zeros(3, dtype=np.intp)
        self.state = EfunnState(np.zeros((inputs + 1, sets, nodes)), np.zeros(nodes), *counters, np.full(1, 0.01))

    def learn(self, rows: Rows) -> Floats:
        """Learn the `rows` in order, and return the error on each just before it was learned."""
        return rows.y - self._run(rows, learns=True)

    def outputs(self, x: Floats) -> Floats:
        """The network's own outputs for the scaled inputs `x`."""
        return self._run(Rows(x, np.zeros(x.shape[1])), learns=False)

    def _run(self, rows: Rows, learns: bool) -> Floats:
        parts = []
        for part in rows.chunks(self.state.degrees[..., 0].size):
            parts.append(np.empty(len(part)))
            fuzzified = self._fuzzified(np.vstack([part.x, part.y])).transpose(2, 0, 1).copy()
            work = np.zeros(len(self.state.support)), np.zeros(fuzzified.shape[1:])
            _pass(self.state, fuzzified, parts[-1], work, learns, *self._settings)
        return np.concatenate(parts)

    def _fuzzified(self, x: Floats) -> Floats:
        """(variables, n) to (variables, sets, n): the degrees in an even partition."""
        apart = np.abs(np.clip(x, -1, 1)[:, None] - self._peaks[:, None])
        degrees: Floats = np.maximum(1 - apart * (len(self._peaks) - 1) / 2, 0.0)
        return degrees

    def _centres(self) -> Floats:
        """(inputs + 1, nodes): where each node's degrees have their centre of gravity."""
        return self._peaks @ self.state.degrees[..., : self.state.totals[0]]

    def rescale(self, gains: Floats, shifts: Floats) -> None:
        """Follow a change of scale. `gains` and `shifts` map each input, and then the target, to gain × x + shift."""
        moved = self._centres() * gains[:, None] + shifts[:, None]
        self.state.degrees[..., : self.state.totals[0]] = self._fuzzified(moved)
        self.state.usual_error[0] *= gains[-1]

    def fitted(self, task: Task) -> Fitted:
        """For the `task`, a rule for each node's strongest sets, with the constants that reproduce the nodes best."""
        centres = self._centres()
        inputs = partitioned(task.inputs, [len(self._peaks)] * len(task.inputs))
        cells = VisitedCells.of(task, inputs, Rows(centres[:-1], centres[-1]))
        kept = cells.kept(self._rules)
        constants = self._constants(cells.table[kept], cells.means(centres[-1])[kept])
        terms = [Term(f"rule{r + 1}", "constant", (constant,)) for r, constant in enumerate(tidy(constants))]
        rules = cells.table[kept].rules(inputs, task.output.name, (term.name for term in terms))
        task.notes.append(f"The network has {centres.shape[1]:,} nodes, which the rules approximate.")
        system = task.system(inputs, task.output_variable(terms), rules, conjunction="product")
        return Fitted(system, {"nodes": centres.shape[1]}, self.outputs)

    def _constants(self, table: RuleTable, means: Floats) -> Floats:
        """The rules' constants, by least squares over the nodes. A node counts for the rows that it remembers."""
        centres, count = self._centres(), self.state.totals[0]
        shares = np.ones((len(table), count))
        for sets, degrees in zip(table.cells.T, self._fuzzified(centres[:-1]), strict=True):
            shares *= degrees[sets]
            # Rescaling at each input keeps a product of many degrees from underflowing.
            shares /= np.maximum(shares.sum(axis=0), 1e-300)
        weighted = shares * np.minimum(self.state.support[:count], 1 / self._settings[2])
        ridge = np.full(len(table), _LEAST_RIDGE + (self.state.usual_error[0] / _SPREAD) ** 2)
        changes = solve(weighted @ shares.T, ridge, weighted @ (centres[-1] - means @ shares))
        return np.clip(means + changes, -1, 1)


@kernel
def _pass(
    state: EfunnState,
    rows: Floats,
    outputs: Floats,
    work: tuple[Floats, Floats],
    learns: bool,
    threshold: float,
    tolerance: float,
    rate: float,
) -> None:
    """`rows` are fuzzified: (rows, inputs + 1, sets). `work` has room for the activations and for one row."""
    activations, spare = work
    for n in range(len(rows)):
        row = rows[n]
        _activate(state, row, activations)
        winner = _most_active(state, activations)
        activation = activations[winner]
        outputs[n] = _recall(state, activations)
        if not learns:
            continue
        state.totals[1] += 1
        error = abs(_centre(row[-1].__getitem__, row.shape[1]) - outputs[n])
        unusual = error > max(tolerance, _UNUSUAL_RATIO * state.usual_error[0])
        known = state.totals[0] > 0 and activation >= threshold
        if known or state.totals[0] == len(state.support):
            _note_error(state, error)
        if unusual or not known:
            vacant = _vacant_node(state, activations, activation, spare)
            winner = vacant if vacant >= 0 else winner
            if vacant >= 0 or unusual:
                state.support[winner] = 0
        # A node is the mean of its rows, until it has so many that `rate` makes it forget the oldest.
        _blend(state, winner, row, max(rate, 1 / (state.support[winner] + 1)))
        state.support[winner] += 1
        state.last_used[winner] = state.totals[1]


@branching
def _note_error(state: EfunnState, error: float) -> None:
    """Update the running median. Equal steps up and down settle where half of the errors are larger."""
    state.totals[2] += 1
    step = 1 + max(_ADAPTATION, 2 / (state.totals[2] + 4))
    usual = state.usual_error[0]
    state.usual_error[0] = usual * step if error > usual else max(usual / step, 1e-4)


@branching
def _activate(state: EfunnState, row: Floats, activations: Floats) -> None:
    """1 − Σ|row − node| / Σ(row + node). As each input's degrees add up to 1, that is the mean of what they share."""
    inputs = len(row) - 1
    activations.fill(0.0)
    for j in range(inputs):
        for k in range(row.shape[1]):
            degree, of_nodes = row[j, k], state.degrees[j, k]
            if degree > 0:
                for node in range(state.totals[0]):
                    activations[node] += min(degree, of_nodes[node]) * (1 / inputs)


@branching
def _most_active(state: EfunnState, activations: Floats) -> int:
    winner, highest = 0, -1.0
    for node in range(state.totals[0]):
        if activations[node] > highest:
            winner, highest = node, activations[node]
    return winner


@branching
def _centre(degree: Callable[[int], float], sets: int) -> float:
    centre = 0.0
    for k in range(sets):
        centre += degree(k) * (2 * k / (sets - 1) - 1)
    return centre


def _conclusion(state: EfunnState, node: int) -> float:
    return _centre(lambda k: state.degrees[-1, k, node], state.degrees.shape[1])


@branching
def _recall(state: EfunnState, activations: Floats) -> float:
    """The mean of the most active nodes' outputs, weighted by their nearness. It overwrites the activations."""
    total, output = 1e-300, 0.0
    for _ in range(min(_OUTPUT_NODES, state.totals[0])):
        node = _most_active(state, activations)
        weight = 1 / (1.001 - activations[node]) ** 2
        total, output = total + weight, output + weight * _conclusion(state, node)
        activations[node] = -1.0
    return output / total


@branching
def _blend(state: EfunnState, node: int, row: Floats, share: float) -> None:
    for j in range(len(row)):
        for k in range(row.shape[1]):
            state.degrees[j, k, node] += share * (row[j, k] - state.degrees[j, k, node])


@branching
def _vacant_node(state: EfunnState, activations: Floats, nearness: float, degrees: Floats) -> int:
    """A node that a new row can be written to, or −1. `nearness` is the row's activation of the winner.

    When all are in use, the longest idle makes room only if it has a neighbour nearer than that, which it joins if
    they agree. Otherwise the row goes to the winner. So a sweep through the ranges does not erase where it began.
    """
    if state.totals[0] < len(state.support):
        state.totals[0] += 1
        return int(state.totals[0] - 1)
    idlest = 0
    for node in range(len(state.last_used)):
        idlest = node if state.last_used[node] < state.last_used[idlest] else idlest
    for j in range(len(degrees)):
        for k in range(degrees.shape[1]):
            degrees[j, k] = state.degrees[j, k, idlest]
    _activate(state, degrees, activations)
    activations[idlest] = -1.0
    other = _most_active(state, activations)
    if activations[other] < nearness:
        state.last_used[idlest] = state.totals[1]
        return -1
    if activations[other] > 0.5 and abs(_conclusion(state, idlest) - _conclusion(state, other)) < _MERGE_DISTANCE:
        state.support[other] += state.support[idlest]
        share = state.support[idlest] / state.support[other]
        _blend(state, other, degrees, share)
    return idlest
