"""Sliding and widening sets in compiled code, as far as their parameter space allows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import branching
from fuzzyctl.model import SHAPES, Address, Term
from fuzzyctl.parameters import ParameterSpace


class Directions(NamedTuple):
    """Some directions through a parameter space, and that space's inequalities, as arrays for a kernel.

    Each matrix has a row for each direction, which is padded with rates of 0.
    """

    #: How far the sets have moved along each direction.
    distances: Floats
    #: The indices of the model's numbers that a direction changes, and by how much for a distance of 1.
    numbers: Integers
    number_rates: Floats
    #: The same for the inequalities whose slack it changes.
    inequalities: Integers
    slack_rates: Floats
    #: By how much each inequality holds now.
    slack: Floats

    @classmethod
    def through(cls, space: ParameterSpace, changes: Sequence[Mapping[Address, float]]) -> Self:
        """The directions from the start of a `space`. `changes` has, for each, the rate of each number by address."""
        vectors = np.array([space.direction(change) for change in changes]).T.reshape(len(space), len(changes))
        matrix, least = space.inequalities()
        numbers, number_rates = _nonzero_entries((space.jacobian @ vectors).T)
        inequalities, slack_rates = _nonzero_entries((matrix @ vectors).T)
        slack = np.maximum(matrix @ space.values - least, 0.0)
        return cls(np.zeros(len(changes)), numbers, number_rates, inequalities, slack_rates, slack)


def _nonzero_entries(matrix: Floats) -> tuple[Integers, Floats]:
    """The columns and the values of each row's entries that are not 0, padded with zeros to one length."""
    longest = np.count_nonzero(matrix, axis=1).max(initial=1)
    columns = np.ascontiguousarray(np.argsort(matrix == 0, axis=1, kind="stable")[:, :longest])
    return columns, np.ascontiguousarray(np.take_along_axis(matrix, columns, axis=1))


@branching
def advance(directions: Directions, index: int, distance: float, numbers: Floats) -> None:
    """Move along one direction, and stop short where an inequality would break.

    Args:
        directions: The directions.
        index: Which of them to move along.
        distance: How far to move, forwards or backwards.
        numbers: The model's numbers at the space's addresses, which are changed.
    """
    inequalities, rates = directions.inequalities[index], directions.slack_rates[index]
    for k in range(len(rates)):
        slack = max(directions.slack[inequalities[k]], 0.0)
        if slack + rates[k] * distance < 0:
            distance = -slack / rates[k]
    for k in range(len(rates)):
        directions.slack[inequalities[k]] += rates[k] * distance
    for k in range(directions.numbers.shape[1]):
        numbers[directions.numbers[index, k]] += directions.number_rates[index, k] * distance
    # A direction that changes no number, as that of a frozen set does, goes nowhere.
    if directions.number_rates[index, 0] != 0:
        directions.distances[index] += distance


def numbers_of_kind(term: Term, address: Address, kind: str) -> dict[Address, float]:
    """By address, the parameters of one `kind`, "position" or "width", of the `term` at this `address`."""
    kinds = SHAPES[term.shape].kinds(len(term.parameters)) if term.shape in SHAPES else []
    return {(*address, "parameters", k): term.parameters[k] for k, own in enumerate(kinds) if own == kind}


def slide(term: Term, address: Address, rate: float) -> dict[Address, float]:
    """The change that slides the `term` at this `address` along its universe, by `rate` for a distance of 1."""
    return dict.fromkeys(numbers_of_kind(term, address, "position"), rate)
