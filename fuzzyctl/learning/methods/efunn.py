"""EFuNN (Kasabov): in one pass, a node for each new kind of row, holding its fuzzified inputs and target."""

from typing import NamedTuple

import numpy as np

from fuzzyctl.engine.jit import helper, kernel
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.data.rows import Array, Integers, Rows
from fuzzyctl.learning.data.task import Fitted, Task
from fuzzyctl.learning.methods.cells import Cells, even_sets, nearest, partitioned
from fuzzyctl.learning.methods.rule_table import labels

_RECALLED = 4
"""How many of the most active nodes give the output."""
_AGREEING = 0.1
"""Nodes whose scaled outputs are closer than this can be merged."""


class State(NamedTuple):
    #: (inputs + 1, sets, nodes): each node's degrees in the sets of each input, and last of the target.
    degrees: Array
    #: For each node, the rows that it has absorbed, and the number of the last of them.
    support: Array
    last_used: Integers
    #: The number of nodes, and of rows seen.
    tally: Integers


class Learner:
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
        counters = np.zeros(nodes, dtype=np.intp), np.zeros(2, dtype=np.intp)
        self.state = State(np.zeros((inputs + 1, sets, nodes)), np.zeros(nodes), *counters)

    def learn(self, rows: Rows) -> Array:
        return rows.y - self._run(rows, learns=True)

    def outputs(self, x: Array) -> Array:
        return self._run(Rows(x, np.zeros(x.shape[1])), learns=False)

    def _run(self, rows: Rows, learns: bool) -> Array:
        parts = []
        for part in rows.chunks(self.state.degrees[..., 0].size):
            parts.append(np.empty(len(part)))
            fuzzified = self._fuzzified(np.vstack([part.x, part.y])).transpose(2, 0, 1).copy()
            _pass(self.state, fuzzified, parts[-1], learns, *self._settings)
        return np.concatenate(parts)

    def _fuzzified(self, places: Array) -> Array:
        """(variables, n) to (variables, sets, n): the degrees in an even partition."""
        apart = np.abs(np.clip(places, -1, 1)[:, None] - self._peaks[:, None])
        degrees: Array = np.maximum(1 - apart * (len(self._peaks) - 1) / 2, 0.0)
        return degrees

    def _centres(self) -> Array:
        """(inputs + 1, nodes): where each node's degrees have their centre of gravity."""
        return self._peaks @ self.state.degrees[..., : self.state.tally[0]]

    def rescale(self, gains: Array, shifts: Array) -> None:
        moved = self._centres() * gains[:, None] + shifts[:, None]
        self.state.degrees[..., : self.state.tally[0]] = self._fuzzified(moved)

    def fitted(self, task: Task) -> Fitted:
        """A rule for each node's strongest sets. Nodes with the same condition are merged, which loses detail."""
        centres, count = self._centres(), len(self._peaks)
        inputs, names = partitioned(task.inputs, [count] * len(task.inputs)), labels(count)
        cells = Cells.visited(task, inputs, Rows(centres[:-1], centres[-1]))
        kept = cells.kept(self._rules)
        conclusions = nearest(self._peaks, cells.means(centres[-1])[kept])
        output = task.concluding(even_sets(count), defuzzifier="weighted-average")
        rules = cells.table[kept].rules(inputs, output.name, (names[k] for k in conclusions))
        task.notes.append(
            f"The network has {centres.shape[1]:,} nodes. Its rules keep only each node's strongest sets."
        )
        return Fitted(
            task.system(inputs, output, rules, conjunction="product"), {"nodes": centres.shape[1]}, self.outputs
        )


@kernel
def _pass(
    state: State, rows: Array, outputs: Array, learns: bool, threshold: float, tolerance: float, rate: float
) -> None:
    """`rows` are fuzzified: (rows, inputs + 1, sets)."""
    activations = np.zeros(len(state.support))
    for n in range(len(rows)):
        row = rows[n]
        _activate(state, row, activations)
        winner = _most_active(state, activations)
        activation = activations[winner]
        outputs[n] = _recall(state, activations)
        if not learns:
            continue
        state.tally[1] += 1
        if state.tally[0] == 0 or activation < threshold or abs(_centre(row[-1]) - outputs[n]) > tolerance:
            winner = _vacant_node(state, activations, winner, activation)
            _blend(state, winner, row, 1.0, 1.0)
        else:
            _blend(state, winner, row, rate, rate * activation)
        state.support[winner] += 1
        state.last_used[winner] = state.tally[1]


@helper
def _activate(state: State, row: Array, activations: Array) -> None:
    """1 − Σ|row − node| / Σ(row + node). As each input's degrees add up to 1, that is the mean of what they share."""
    inputs = len(row) - 1
    activations.fill(0.0)
    for j in range(inputs):
        for k in range(row.shape[1]):
            degree, of_nodes = row[j, k], state.degrees[j, k]
            if degree > 0:
                for node in range(state.tally[0]):
                    activations[node] += min(degree, of_nodes[node]) * (1 / inputs)


@helper
def _most_active(state: State, activations: Array) -> int:
    winner, highest = 0, -1.0
    for node in range(state.tally[0]):
        if activations[node] > highest:
            winner, highest = node, activations[node]
    return winner


@helper
def _centre(degrees: Array) -> float:
    centre = 0.0
    for k in range(len(degrees)):
        centre += degrees[k] * (2 * k / (len(degrees) - 1) - 1)
    return centre


@helper
def _recall(state: State, activations: Array) -> float:
    """The mean of the most active nodes' outputs, weighted by their nearness. Uses the activations up."""
    total, output = 1e-300, 0.0
    for _ in range(min(_RECALLED, state.tally[0])):
        node = _most_active(state, activations)
        weight = 1 / (1.001 - activations[node]) ** 2
        total, output = total + weight, output + weight * _centre(state.degrees[-1, :, node])
        activations[node] = -1.0
    return output / total


@helper
def _blend(state: State, node: int, row: Array, input_share: float, output_share: float) -> None:
    for j in range(len(row)):
        share = output_share if j == len(row) - 1 else input_share
        for k in range(row.shape[1]):
            state.degrees[j, k, node] += share * (row[j, k] - state.degrees[j, k, node])


@helper
def _vacant_node(state: State, activations: Array, winner: int, nearness: float) -> int:
    """The node that a new row is written to. `nearness` is the row's activation of the `winner`.

    When all are in use, the longest idle makes room only if it has a neighbour nearer than that, which it joins if
    they agree. Otherwise the row replaces the winner. So a sweep through the ranges does not erase where it began.
    """
    if state.tally[0] < len(state.support):
        state.tally[0] += 1
        return int(state.tally[0] - 1)
    idlest = int(state.last_used.argmin())
    degrees = state.degrees[:, :, idlest].copy()
    _activate(state, degrees, activations)
    activations[idlest] = -1.0
    other = _most_active(state, activations)
    if activations[other] < nearness:
        state.last_used[idlest] = state.tally[1]
        state.support[winner] = 0
        return winner
    if activations[other] > 0.5 and abs(_centre(degrees[-1]) - _centre(state.degrees[-1, :, other])) < _AGREEING:
        state.support[other] += state.support[idlest]
        share = state.support[idlest] / state.support[other]
        _blend(state, other, degrees, share, share)
    state.support[idlest] = 0
    return idlest
