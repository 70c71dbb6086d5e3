"""The ways in which a learner may move sets. Each move changes some of their parameters in proportion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import branching
from fuzzyctl.model import SHAPES, Address, Term, Variable


@dataclass(frozen=True)
class Move:
    """Going a distance d, from `low` to `high`, adds d × its factor to the number at each address."""

    factors: Mapping[Address, float]
    low: float
    high: float


class Moves(NamedTuple):
    """Moves for a kernel. The numbers that they change come first among a rig's values."""

    distances: Floats
    low: Floats
    high: Floats
    #: For each factor: its move, and the position of its number.
    move: Integers
    position: Integers
    factor: Floats

    @classmethod
    def of(cls, moves: Sequence[Move]) -> tuple[Self, list[Address]]:
        """Also gives the addresses of the numbers."""
        addresses = dict.fromkeys(address for move in moves for address in move.factors)
        positions = {address: position for position, address in enumerate(addresses)}
        made = cls(
            np.zeros(len(moves)),
            np.array([move.low for move in moves], float),
            np.array([move.high for move in moves], float),
            np.array([m for m, move in enumerate(moves) for _ in move.factors], np.int64),
            np.array([positions[address] for move in moves for address in move.factors], np.int64),
            np.array([factor for move in moves for factor in move.factors.values()], float),
        )
        return made, list(addresses)


@branching
def apply_moves(moves: Moves, start: Floats, values: Floats) -> None:
    """Hold the distances to their bounds, and write the numbers that they give."""
    for m in range(len(moves.distances)):
        moves.distances[m] = min(max(moves.distances[m], moves.low[m]), moves.high[m])
    for k in range(len(moves.factor)):
        values[moves.position[k]] = start[moves.position[k]]
    for k in range(len(moves.factor)):
        values[moves.position[k]] += moves.factor[k] * moves.distances[moves.move[k]]


def peak(term: Term) -> float | None:
    """The place that stands for a set, if it has one."""
    shape = SHAPES.get(term.shape)
    return float(shape.peak(*term.parameters)) if shape and shape.peak else None


def parameters(term: Term, place: Address, kind: str) -> dict[Address, float]:
    """The parameters of one kind, "position" or "width", of the term at this address."""
    kinds = SHAPES[term.shape].kinds(len(term.parameters))
    return {(*place, "parameters", p): value for p, value in enumerate(term.parameters) if kinds[p] == kind}


def shift(term: Term, place: Address, variable: Variable, unit: float) -> Move:
    """Slide a set by so many units, with its peak inside the range."""
    centre = peak(term)
    assert centre is not None
    low, high = ((end - centre) / unit for end in variable.range)
    return Move(dict.fromkeys(parameters(term, place, "position"), unit), min(low, 0.0), max(high, 0.0))
