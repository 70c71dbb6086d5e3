"""Keeping a vector within bounds and in order.

Every constraint has the form ±a + gap ≤ ±b. To treat the signs alike, n values become 2n nodes: the values, and then
their negatives. A constraint is an edge between two nodes, and a second edge between their negatives.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from fuzzyctl.arrays import Floats

SignedIndex = tuple[int, float]
"""The index of a value, and its sign."""


class Ordering:
    """Bounds, and constraints `lower + gap ≤ upper`, for which at least one valid vector exists."""

    def __init__(
        self, low: Floats, high: Floats, constraints: Iterable[tuple[SignedIndex, SignedIndex, float]]
    ) -> None:
        count = self._count = len(low)
        below: defaultdict[int, dict[int, float]] = defaultdict(dict)
        self._constraints = list(constraints)
        for (a, a_sign), (b, b_sign), gap in self._constraints:
            lower, upper = a + count * (a_sign < 0), b + count * (b_sign < 0)
            for first, second in ((lower, upper), ((upper + count) % (2 * count), (lower + count) % (2 * count))):
                if first != second:
                    below[second][first] = max(gap, below[second].get(first, -np.inf))
        # For each node, the nodes that lie below it and by how much. Unused entries have an infinitely negative gap.
        shape = 2 * count, max(map(len, below.values()), default=1) or 1
        self._below, self._gaps = np.zeros(shape, dtype=np.intp), np.full(shape, -np.inf)
        for node, edges in below.items():
            self._below[node, : len(edges)], self._gaps[node, : len(edges)] = list(edges), list(edges.values())
        # Rounding errors must not count as a broken constraint.
        self._tolerance = 1e-12 * np.tile(np.maximum(abs(low), abs(high)), 2)
        least = self._raised(np.concatenate([low, -high]))
        #: The bounds, narrowed by the room that the other values need.
        self.low, self.high = least[:count], 0.0 - least[count:]

    def inequalities(self) -> tuple[Floats, Floats]:
        """The matrix A and the vector b for which the valid values are those with A·values ≥ b."""
        orders = np.zeros((len(self._constraints), self._count))
        for row, ((a, a_sign), (b, b_sign), _) in zip(orders, self._constraints, strict=True):
            row[a] -= a_sign
            row[b] += b_sign
        identity, gaps = np.eye(self._count), [gap for *_, gap in self._constraints]
        return np.vstack([identity, -identity, orders]), np.concatenate([self.low, -self.high, gaps])

    def _floors(self, nodes: Floats) -> Floats:
        return np.asarray((nodes[..., self._below] + self._gaps).max(axis=-1))

    def _raised(self, nodes: Floats) -> Floats:
        """Each node raised by as little as makes all the edges hold."""
        for _ in range(2 * self._count):
            floors = self._floors(nodes)
            too_low = floors > nodes + self._tolerance
            if not too_low.any():
                break
            nodes = np.where(too_low, floors, nodes)
        return nodes

    def project(self, values: Floats) -> Floats:
        """Valid values near the given ones, for one vector or for rows of them. Valid values stay as they are.

        Raising what is too low gives one valid vector, and lowering what is too high another. This is their mean.
        """
        values = np.clip(values, self.low, self.high)
        nodes = self._raised(np.concatenate([values, -values], axis=-1))
        return (nodes[..., : self._count] - nodes[..., self._count :]) / 2

    def pushed(self, values: Floats, index: int, value: float) -> Floats:
        """Valid values with one of them changed, and the others pushed out of its way."""
        nodes = np.full(2 * self._count, -np.inf)
        value = float(np.clip(value, self.low[index], self.high[index]))
        nodes[[index, index + self._count]] = value, -value
        least = self._raised(nodes)
        return self.project(np.clip(values, least[: self._count], -least[self._count :]))

    def safe_bounds(self, values: Floats) -> tuple[Floats, Floats]:
        """Bounds around valid values within which all may move at once. Each takes half the room to its neighbours."""
        nodes = np.concatenate([values, -values])
        least = np.minimum((nodes + self._floors(nodes)) / 2, nodes)
        return np.maximum(least[: self._count], self.low), np.minimum(-least[self._count :], self.high)
