"""A Sugeno system with curved sets and product AND, as arrays: its outputs, derivatives and least squares."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.learning.data.rows import Rows, tidy
from fuzzyctl.learning.data.task import Task
from fuzzyctl.learning.methods.optimisers import Prior, solve
from fuzzyctl.learning.methods.rule_table import RuleTable, labelled, left_to_right
from fuzzyctl.model import FuzzySystem, Term

SET_BOUNDS = {
    "bell": ((-2.0, 0.02, 0.75), (2.0, 4.0, 6.0)),
    "gaussian": ((-2.0, 0.02), (2.0, 4.0)),
}
"""The least and the greatest centre, width and slope. A slope of 0.5 would make a cusp, and a great one a cliff."""


@dataclass(frozen=True)
class Network:
    shape: str
    table: RuleTable
    #: (sets, parameters of the shape).
    sets: Floats
    #: (rules, 1) for constants, else a coefficient for each input and then the constant.
    consequents: Floats
    #: (rules,).
    weights: Floats

    @property
    def values(self) -> Floats:
        """All the parameters: the sets', then the consequents'."""
        return np.concatenate([self.sets.ravel(), self.consequents.ravel()])

    def with_values(self, values: Floats) -> Self:
        sets, consequents = np.split(values, [self.sets.size])
        return replace(self, sets=sets.reshape(self.sets.shape), consequents=consequents.reshape(len(self.table), -1))

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """Of `values`."""
        low, high = (np.tile(ends, len(self.sets)) for ends in SET_BOUNDS[self.shape])
        free = np.full(self.consequents.size, np.inf)
        return np.concatenate([low, -free]), np.concatenate([high, free])

    @property
    def size(self) -> int:
        return self.sets.size + self.consequents.size

    def errors(self, rows: Rows) -> Floats:
        return np.concatenate(
            [part.y - Pass(self, part.x).outputs(self.consequents) for part in rows.chunks(self.size)]
        )

    def normal_equations(self, rows: Rows) -> tuple[Floats, Floats]:
        """JᵀJ and Jᵀe over all of `values`."""

        def sums(part: Rows) -> tuple[Floats, Floats]:
            run = Pass(self, part.x)
            outputs, by_sets = run.derivatives(self.consequents)
            jacobian = np.vstack([by_sets, run.design()])
            return jacobian @ jacobian.T, jacobian @ (part.y - outputs)

        matrix, right = rows.total(sums, self.size)
        return matrix, right

    def hybrid_pass(self, rows: Rows, prior: Prior, noise: float) -> tuple[Self, float, Floats]:
        """The network with its consequents solved, its mean squared error, and the gradient of that by the sets."""
        first = Pass(self, next(rows.chunks(self.size)).x)

        def forward(part: Rows) -> Pass:
            # Rows that make one chunk need their strengths only once.
            return first if len(part) == len(rows) else Pass(self, part.x)

        def equations(part: Rows) -> tuple[Floats, Floats]:
            design = forward(part).design()
            return design @ design.T, design @ part.y

        matrix, right = rows.total(equations, self.size)
        pull = prior.pull(noise)
        consequents = solve(matrix, pull, right + pull * prior.centre).reshape(self.consequents.shape)

        def gradient(part: Rows) -> tuple[float, Floats]:
            outputs, by_sets = forward(part).derivatives(consequents)
            errors = part.y - outputs
            return float(errors @ errors), -2 * (by_sets @ errors)

        squares, slope = rows.total(gradient, self.size)
        return replace(self, consequents=consequents), squares / len(rows), slope.reshape(self.sets.shape) / len(rows)

    def system(self, task: Task) -> FuzzySystem:
        """The same map as an ordinary system. Its output is clamped, as a plane runs on where no row was seen."""
        inputs = [
            replace(axis, terms=labelled(self.shape, sets, sets[:, 0]))
            for axis, sets in zip(task.inputs, self.table.by_input(self.sets), strict=True)
        ]
        for k, written in enumerate(task.start.inputs if task.start else ()):
            pairs = zip(inputs[k].terms, written.terms, strict=True)
            inputs[k] = replace(inputs[k], terms=tuple(replace(term, name=own.name) for term, own in pairs))
        terms = [
            Term(f"rule{r + 1}", "linear", tidy(row))
            if row[:-1].any()
            else Term(f"rule{r + 1}", "constant", tidy(row[-1:]))
            for r, row in enumerate(self.consequents)
        ]
        rules = self.table.rules(inputs, task.output.name, (term.name for term in terms))
        rules = [replace(rule, weight=weight) for rule, weight in zip(rules, self.weights, strict=True)]
        inputs = inputs if task.start else [left_to_right(variable) for variable in inputs]
        return task.system(inputs, task.concluding(terms, clamp=True), rules, conjunction="product")


class Pass:
    """The layers for one chunk of inputs. Degrees stay logarithms, so the product AND is one matrix product."""

    def __init__(self, network: Network, x: Floats) -> None:
        self.network, self.x = network, x
        self.distances = (x[network.table.owners] - network.sets[:, :1]) / network.sets[:, 1:2]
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
        #: (rules, rows), adding up to 1 in each row.
        self.shares = strengths / strengths.sum(axis=0)

    @cached_property
    def regressors(self) -> Floats:
        """What a consequent multiplies: the inputs and 1, or only 1."""
        return np.vstack([self.x, np.ones(self.x.shape[1])])[-self.network.consequents.shape[1] :]

    def outputs(self, consequents: Floats) -> Floats:
        outputs: Floats = np.einsum("rn,rn->n", self.shares, consequents @ self.regressors)
        return outputs

    def design(self) -> Floats:
        """(consequent parameters, rows): the outputs' derivatives by the consequents, in which they are linear."""
        design: Floats = self.shares[:, None] * self.regressors
        return design.reshape(-1, self.x.shape[1])

    def derivatives(self, consequents: Floats) -> tuple[Floats, Floats]:
        """The outputs, and their derivatives by the sets' parameters: (set parameters, rows)."""
        sets, distances = self.network.sets, self.distances
        proposals = consequents @ self.regressors
        outputs = np.einsum("rn,rn->n", self.shares, proposals)
        by_log_degree = self.network.table.uses.T @ (self.shares * (proposals - outputs))
        if self.network.shape == "bell":
            by_log_power = by_log_degree * self.powers / (1 + self.powers)
            by_width = by_log_power * (2 * sets[:, 2:] / sets[:, 1:2])
            by_centre = by_width * distances / (distances**2 + 1e-30)
            parts = [by_centre, by_width, -by_log_power * self.log_squares]
        else:
            by_centre = by_log_degree * distances / sets[:, 1:2]
            parts = [by_centre, by_centre * distances]
        return outputs, np.stack(parts, axis=1).reshape(-1, len(outputs))
