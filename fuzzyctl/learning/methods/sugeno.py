"""A Sugeno system with product AND, as arrays: its least squares, and the derivatives of bells and Gaussians.

Those derivatives are written out by hand for speed. In logarithms, all rules' strengths and all sets' derivatives are
one matrix product each, which takes about half the time. `any_shape` uses the compiler's for every other shape.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.learning.data.rows import Rows, tidy
from fuzzyctl.learning.data.task import Task
from fuzzyctl.learning.methods.optimisers import Prior, solve
from fuzzyctl.learning.methods.rule_table import RuleTable, labelled, left_to_right
from fuzzyctl.model import FuzzySystem, Term, Variable

SET_BOUNDS = {
    "bell": ((-2.0, 0.02, 0.75), (2.0, 4.0, 6.0)),
    "gaussian": ((-2.0, 0.02), (2.0, 4.0)),
}
"""The least and the greatest centre, width and slope. A slope of 0.5 would make a cusp, and a great one a cliff."""


class Layers(ABC):
    """What a network computes for one chunk of rows, as far as that does not depend on the consequents.

    Args:
        x: The scaled inputs, as (inputs, rows).
        shares: (rules, rows): the normalised strengths, which add up to 1 in each row.
        size: The number of parameters in a consequent.
    """

    def __init__(self, x: Floats, shares: Floats, size: int) -> None:
        self.shares = shares
        #: What a consequent multiplies: the inputs and 1, or only 1.
        self.regressors = np.vstack([x, np.ones(x.shape[1])])[-size:]

    def outputs(self, consequents: Floats) -> Floats:
        """The outputs under these `consequents`."""
        return np.asarray(np.einsum("rn,rn->n", self.shares, consequents @ self.regressors))

    def design(self) -> Floats:
        """(consequent parameters, rows): the outputs' derivatives by the consequents, in which they are linear."""
        design: Floats = self.shares[:, None] * self.regressors
        return design.reshape(-1, self.shares.shape[1])

    @abstractmethod
    def derivatives(self, consequents: Floats) -> tuple[Floats, Floats]:
        """The outputs under these `consequents`, and their derivatives by the sets' values as (values, rows)."""


@dataclass(frozen=True)
class AnfisNetwork(ABC):
    """ANFIS's network. Its values are those of the sets, and then those of the consequents."""

    table: RuleTable
    sets: Floats
    #: (rules, 1) for constants, else a coefficient for each input and then the constant.
    consequents: Floats
    #: Each rule's weight.
    weights: Floats

    @property
    @abstractmethod
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest of each value."""

    @property
    @abstractmethod
    def set_of_value(self) -> Integers:
        """For each value in `sets`, the index of its set among those of all inputs."""

    @property
    @abstractmethod
    def set_scales(self) -> Floats:
        """For each value in `sets`, the size of a large change."""

    @abstractmethod
    def valid(self, values: Floats) -> Floats:
        """The valid values nearest to these `values`."""

    @abstractmethod
    def layers(self, x: Floats) -> Layers:
        """The layers for the scaled inputs `x`."""

    @abstractmethod
    def inputs(self, task: Task) -> Sequence[Variable]:
        """The inputs of the `task`, with the present sets in the table's order."""

    @property
    def values(self) -> Floats:
        """All the parameters."""
        return np.concatenate([self.sets.ravel(), self.consequents.ravel()])

    @property
    def size(self) -> int:
        """The number of parameters."""
        return self.sets.size + self.consequents.size

    @property
    def units(self) -> Floats:
        """A natural size for each value, which is 1 because every variable is scaled."""
        return np.ones(self.size)

    def with_values(self, values: Floats) -> Self:
        """The network at the valid values nearest to these `values`."""
        valid, count = self.valid(values), self.sets.size
        return replace(
            self, sets=valid[:count].reshape(self.sets.shape), consequents=valid[count:].reshape(len(self.table), -1)
        )

    def errors(self, rows: Rows) -> Floats:
        """The scaled target minus the output, for each of the `rows`."""
        parts = rows.chunks(self.size)
        return np.concatenate([part.y - self.layers(part.x).outputs(self.consequents) for part in parts])

    def normal_equations(self, rows: Rows) -> tuple[Floats, Floats]:
        """JᵀJ and Jᵀe on the `rows`, where J has the outputs' derivatives by the values and e the errors."""

        def sums(part: Rows) -> tuple[Floats, Floats]:
            layers = self.layers(part.x)
            outputs, by_sets = layers.derivatives(self.consequents)
            jacobian = np.vstack([by_sets, layers.design()])
            return jacobian @ jacobian.T, jacobian @ (part.y - outputs)

        matrix, right = rows.total(sums, self.size)
        return matrix, right

    def hybrid_pass(self, rows: Rows, prior: Prior, noise: float) -> tuple[Self, float, Floats]:
        """Solve for the consequents by least squares.

        Args:
            rows: The training rows.
            prior: The prior of the consequents.
            noise: The mean squared error so far, which sets the prior's strength.

        Returns:
            The network with those consequents, its mean squared error, and the gradient of that by the sets.
        """
        first = self.layers(next(rows.chunks(self.size)).x)

        def layers(part: Rows) -> Layers:
            # Rows that make one chunk need their strengths only once.
            return first if len(part) == len(rows) else self.layers(part.x)

        def equations(part: Rows) -> tuple[Floats, Floats]:
            design = layers(part).design()
            return design @ design.T, design @ part.y

        matrix, right = rows.total(equations, self.size)
        ridge = prior.ridge(noise)
        consequents = solve(matrix, ridge, right + ridge * prior.centre).reshape(self.consequents.shape)

        def gradient(part: Rows) -> tuple[float, Floats]:
            outputs, by_sets = layers(part).derivatives(consequents)
            errors = part.y - outputs
            return float(errors @ errors), -2 * (by_sets @ errors)

        squares, slope = rows.total(gradient, self.size)
        return replace(self, consequents=consequents), squares / len(rows), slope / len(rows)

    def system(self, task: Task) -> FuzzySystem:
        """The same map as an ordinary system for the `task`.

        Its output is clamped, because a plane runs on where no row was seen.
        """
        terms = [
            Term(f"rule{r + 1}", "linear", tidy(row))
            if row[:-1].any()
            else Term(f"rule{r + 1}", "constant", tidy(row[-1:]))
            for r, row in enumerate(self.consequents)
        ]
        system = sugeno_system(task, self.inputs(task), self.table, terms, self.weights, clamp=True)
        return system if task.start else replace(system, inputs=tuple(map(left_to_right, system.inputs)))


def named_inputs(task: Task, shape: str, sets: Sequence[Floats]) -> list[Variable]:
    """The inputs of a `task`, each with its `sets` of one `shape`, named by rank or as in the task's start."""
    inputs = []
    for k, (axis, own) in enumerate(zip(task.inputs, sets, strict=True)):
        terms = labelled(shape, own, own[:, 0])
        names = task.start.inputs[k].index if task.start else [term.name for term in terms]
        inputs.append(replace(axis, terms=tuple(replace(t, name=n) for t, n in zip(terms, names, strict=True))))
    return inputs


def sugeno_system(
    task: Task, inputs: Sequence[Variable], table: RuleTable, terms: Sequence[Term], weights: Floats, clamp: bool
) -> FuzzySystem:
    """A system with product AND, in which each rule has a consequent of its own.

    Args:
        task: Gives the system's name and its output.
        inputs: The inputs, with their sets in the table's order.
        table: The rules' conditions.
        terms: Each rule's consequent.
        weights: Each rule's weight.
        clamp: Whether the output is held to its range.
    """
    rules = table.rules(inputs, task.output.name, (term.name for term in terms))
    rules = [replace(rule, weight=weight) for rule, weight in zip(rules, weights, strict=True)]
    return task.system(inputs, task.output_variable(terms, clamp=clamp), rules, conjunction="product")


@dataclass(frozen=True)
class BellNetwork(AnfisNetwork):
    """A network of bells or of Gaussians. Its `sets` have a row of centre, width and any slope for each set."""

    shape: str

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest of each value."""
        low, high = (np.tile(ends, len(self.sets)) for ends in SET_BOUNDS[self.shape])
        free = np.full(self.consequents.size, np.inf)
        return np.concatenate([low, -free]), np.concatenate([high, free])

    @property
    def set_of_value(self) -> Integers:
        """For each value in `sets`, the index of its set."""
        return np.arange(len(self.sets)).repeat(self.sets.shape[1])

    @property
    def set_scales(self) -> Floats:
        """For each value in `sets`, the size of a large change: the set's width, or 1 for a slope."""
        return np.where(np.arange(self.sets.shape[1]) < 2, self.sets[:, 1:2].clip(0.2, 1.0), 1.0).ravel()

    def valid(self, values: Floats) -> Floats:
        """These `values`, held to their bounds. Such sets never end, so no change can open a hole."""
        sets = np.clip(values[: self.sets.size].reshape(self.sets.shape), *SET_BOUNDS[self.shape])
        return np.concatenate([sets.ravel(), values[self.sets.size :]])

    def layers(self, x: Floats) -> Layers:
        """The layers for the scaled inputs `x`."""
        return _BellLayers(self, x)

    def inputs(self, task: Task) -> Sequence[Variable]:
        """The inputs of the `task`."""
        return named_inputs(task, self.shape, self.table.by_input(self.sets))


class _BellLayers(Layers):
    def __init__(self, network: BellNetwork, x: Floats) -> None:
        self.network = network
        self.distances = (x[network.table.input_of_set] - network.sets[:, :1]) / network.sets[:, 1:2]
        if network.shape == "bell":
            self.log_squares = np.log(self.distances**2 + 1e-300)
            self.powers = np.exp(np.maximum(network.sets[:, 2:] * self.log_squares, -300.0))
            log_degrees = -np.log(1 + self.powers)
        else:
            log_degrees = -0.5 * self.distances**2
        logs = network.table.uses @ log_degrees
        logs -= logs.max(axis=0)
        # The floor keeps products of strengths clear of subnormal numbers, which are slow.
        strengths = np.exp(np.maximum(logs, -150.0)) * network.weights[:, None]
        super().__init__(x, strengths / strengths.sum(axis=0), network.consequents.shape[1])

    def derivatives(self, consequents: Floats) -> tuple[Floats, Floats]:
        sets, distances = self.network.sets, self.distances
        rule_outputs = consequents @ self.regressors
        outputs = np.einsum("rn,rn->n", self.shares, rule_outputs)
        by_log_degree = self.network.table.uses.T @ (self.shares * (rule_outputs - outputs))
        if self.network.shape == "bell":
            by_log_power = by_log_degree * self.powers / (1 + self.powers)
            by_width = by_log_power * (2 * sets[:, 2:] / sets[:, 1:2])
            by_centre = by_width * distances / (distances**2 + 1e-30)
            parts = [by_centre, by_width, -by_log_power * self.log_squares]
        else:
            by_centre = by_log_degree * distances / sets[:, 1:2]
            parts = [by_centre, by_centre * distances]
        return outputs, np.stack(parts, axis=1).reshape(-1, len(outputs))
