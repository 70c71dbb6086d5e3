"""ANFIS on sets of any shape. The parameter space keeps them valid, and the compiler gives their derivatives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.learning.data.rows import Rows
from fuzzyctl.learning.data.task import Task
from fuzzyctl.learning.methods.rule_table import RuleTable
from fuzzyctl.learning.methods.sugeno import AnfisNetwork, Layers, sugeno_system
from fuzzyctl.learning.methods.variants import OpenSystem, learner_space, tidy_controller
from fuzzyctl.model import Term, Variable

_STRETCH = 0.1, 5.0
"""The least and the greatest length of an edge or a width, relative to its start."""
_CONSEQUENT_BOUNDS = -1e6, 1e6
"""These never bind. It is the prior that keeps consequents moderate."""


@dataclass(frozen=True)
class AnyShapeNetwork(AnfisNetwork):
    """Its `sets` are one column, with the values that the parameter space has for them."""

    open_system: OpenSystem

    @classmethod
    def of(cls, task: Task, inputs: Sequence[Variable], table: RuleTable, consequents: Floats, weights: Floats) -> Self:
        """The network for these sets and rules.

        Args:
            task: What to fit.
            inputs: The task's inputs, with their sets.
            table: The rules' conditions.
            consequents: For each rule, a constant, or a coefficient for each input and then a constant.
            weights: The rules' weights.
        """
        shape = "linear" if consequents.shape[1] > 1 else "constant"
        terms = [Term(f"rule{r + 1}", shape, tuple(row)) for r, row in enumerate(consequents.tolist())]
        space = learner_space(
            sugeno_system(task, inputs, table, terms, weights, clamp=False),
            ["input-sets", "slopes", "consequents"],
            bounds={"consequents": _CONSEQUENT_BOUNDS},
            stretch=_STRETCH,
            free_conclusions=True,
        )
        return cls(table, space.values[: -consequents.size, None], consequents, weights, OpenSystem(task, space))

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest of each value."""
        return self.open_system.space.bounds

    @property
    def set_of_value(self) -> Integers:
        """For each value in `sets`, the index of its set among those of all inputs."""
        firsts, parameters = np.cumsum([0, *self.table.counts]), self.open_system.space.parameters[: self.sets.size]
        # An address runs: "blocks", 0, "inputs", the input's index, "terms", the set's index, and so on.
        addresses = [parameter.targets[0].address for parameter in parameters]
        return np.array([firsts[int(address[3])] + int(address[5]) for address in addresses], dtype=np.int64)

    @property
    def set_scales(self) -> Floats:
        """For each value in `sets`, the size of a large change: a set's width, or the slope itself."""
        parameters = self.open_system.space.parameters[: self.sets.size]
        return np.array([2 * one.step if one.step else abs(one.value) for one in parameters])

    def valid(self, values: Floats) -> Floats:
        """The valid values nearest to these `values`."""
        return self.open_system.space.project(values)

    def errors(self, rows: Rows) -> Floats:
        """The scaled target minus the output, for each of the `rows`."""
        return rows.y - self.open_system.outputs(self.values, rows.x)

    def layers(self, x: Floats) -> Layers:
        """The layers for the scaled inputs `x`."""
        return _TracedLayers(self, x)

    def inputs(self, task: Task) -> Sequence[Variable]:
        """The inputs of the `task`, with the present sets."""
        return tidy_controller(self.open_system.space, self.values, self.units).systems[0].inputs


class _TracedLayers(Layers):
    def __init__(self, network: AnyShapeNetwork, x: Floats) -> None:
        self._network, self._x = network, x
        self._outputs, derivatives = network.open_system.derivatives(network.values, x)
        self._by_sets, by_consequents = np.split(derivatives, [network.sets.size])
        # The derivative of the output by a rule's constant is that rule's share.
        size = network.consequents.shape[1]
        super().__init__(x, by_consequents[size - 1 :: size], size)

    def derivatives(self, consequents: Floats) -> tuple[Floats, Floats]:
        if consequents is self._network.consequents:
            return self._outputs, self._by_sets
        return _TracedLayers(replace(self._network, consequents=consequents), self._x).derivatives(consequents)
