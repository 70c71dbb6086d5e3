"""Proving that a loop's step shrinks a quadratic Lyapunov function.

In coordinates y in which that function is |y|², the claim is |next y| ≤ max(inner, rate·|y|), for every |y| ≤ outer
and every disturbance. With a rate below 1, the loop never leaves the outer ball, enters the inner one, and stays there.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.robustness.margins import NEUTRAL
from fuzzyctl.robustness.proof.affine import ROUNDING, AffineReading
from fuzzyctl.robustness.proof.loop_step import LoopStep

MOST_SPLIT_STATES = 4
"""With more states than this, cutting the region into boxes takes too many, so it is enclosed in one piece."""

_DECAY_SHARES = (0.5, 0.15, 0.85)
"""The decay that each candidate function is built for, from the largest pole (0) to none (1)."""
_MOST_BOXES, _CUTS_PAST_INNER, _MOST_CORNER_AXES = 1024, 12, 8
_HALVINGS = 30
_LEAST_INNER = 1e-6
"""Without disturbances, the inner ball's radius as a share of the largest that is tried."""


@dataclass(frozen=True, eq=False)
class Contraction:
    """A proved claim, in which the state is the equilibrium plus `axes`·y."""

    axes: Floats
    rate: float
    outer: float
    inner: float
    is_split: bool


@np.errstate(all="ignore")
def find_contraction(step: LoopStep, scales: Floats, plant_states: int) -> Contraction | None:
    """Try a few Lyapunov functions of the linearised loop, and give the first that can be proved.

    Args:
        step: The loop.
        scales: The usual size of each state.
        plant_states: How many of the first states are the plant's. No region reaches beyond their usual sizes.
    """
    from scipy.linalg import solve_discrete_lyapunov

    count = len(step.names)
    a = _enclose(step, np.diag(scales), np.zeros((count, 1)), np.full((count, 1), 1e-7), quiet=True)[1][0, :, :count]
    a = a / 1e-7
    if not np.isfinite(a).all() or (radius := float(abs(np.linalg.eigvals(a)).max())) >= 1 - NEUTRAL:
        return None
    for share in _DECAY_SHARES:
        weights = solve_discrete_lyapunov(a.T / (radius + share * (1 - radius)), np.eye(count))
        sizes, directions = np.linalg.eigh(weights)
        if not (sizes[0] > 0 and sizes[-1] < 1e14 * sizes[0]):
            continue
        axes = directions / np.sqrt(sizes)
        axes /= np.linalg.norm(axes[: plant_states or None], axis=1).max()
        found = [_in_one_piece(step, scales[:, None] * axes)]
        if count <= MOST_SPLIT_STATES:
            found.append(_by_boxes(step, scales[:, None] * axes, np.linalg.solve(axes, a @ axes)))
        if proved := [one for one in found if one]:
            return max(proved, key=lambda one: one.outer)
    return None


def _enclose(
    step: LoopStep, axes: Floats, centres: Floats, halves: Floats, in_ball: bool = False, quiet: bool = False
) -> tuple[Floats, Floats, Floats]:
    """The next y over cells y = centre + half·unknown, given as (states, cells).

    Returns its centres as (cells, states), its weights as (cells, states, unknowns), and a bound on the length of the
    rest, which is infinite where nothing is known.
    """
    count, cells = centres.shape
    total = count + step.disturbances
    reading = AffineReading(total, count if in_ball else 0, step.table)
    arguments = []
    for row, middle in zip(axes, step.centre, strict=True):
        rounding = ROUNDING * count * (abs(middle) + abs(row) @ (abs(centres) + halves))
        weights = np.pad(row[:, None] * halves, ((0, step.disturbances), (0, 0)))
        arguments.append(reading.linear(middle + row @ centres, weights, rounding))
    arguments += [
        reading.linear(np.zeros(1), unit[:, None] * (0.0 if quiet else 1.0)) for unit in np.eye(total)[count:]
    ]
    results = reading.read(step.function, arguments)
    following, flags = results[:count], results[count:]
    moved = np.array([np.broadcast_to(x.centre, cells) for x in following]).T - step.centre
    weights = np.array([np.broadcast_to(x.weights, (total, cells)) for x in following]).transpose(2, 0, 1)
    remainders = np.array([np.broadcast_to(x.remainder, cells) for x in following]).T
    known = np.isfinite(remainders).all(axis=1)
    for flag, value in zip(flags, step.flags, strict=True):
        known &= (flag.low == value) & (flag.high == value)
    remainders = np.where(known[:, None], remainders, 0.0)
    sizes = abs(moved) + abs(weights).sum(axis=2) + remainders
    inverse = np.linalg.inv(axes)
    # The computed inverse is the exact one times a matrix that differs from the identity by at most this much.
    flaw = np.linalg.norm(abs(inverse @ axes - np.eye(count)) + ROUNDING * count * abs(inverse) @ abs(axes))
    rest = np.linalg.norm((remainders + ROUNDING * count * sizes) @ abs(inverse).T, axis=1)
    rest += 2 * flaw * np.linalg.norm(sizes @ abs(inverse).T, axis=1)
    return moved @ inverse.T, inverse @ weights, np.where(known & (flaw < 0.1), rest, math.inf)


def _pushes(weights: Floats, count: int) -> Floats:
    """For each cell, how far the disturbances can move y."""
    return np.asarray(np.linalg.norm(weights[:, :, count:], axis=1).sum(axis=1))


def _in_one_piece(step: LoopStep, axes: Floats) -> Contraction | None:
    """Over a whole ball, the step is a matrix plus a bounded rest. The matrix's norm is then the rate."""
    count, radii = len(axes), 0.5 ** np.arange(0, _HALVINGS, 0.5)
    centres, weights, rests = _enclose(step, axes, np.zeros((count, len(radii))), np.tile(radii, (count, 1)), True)
    gains = np.linalg.norm(weights[:, :, :count], 2, axis=(1, 2)) / radii + ROUNDING * count
    pushes = (np.linalg.norm(centres, axis=1) + _pushes(weights, count) + rests) * (1 + 1e-9)
    for radius, gain, push in zip(radii.tolist(), gains.tolist(), pushes.tolist(), strict=True):
        # |next y| ≤ gain·|y| + push, and that is at most rate·|y| from the inner radius on.
        rate = _rate(gain)
        if gain < 1 - NEUTRAL and push / (rate - gain) < radius / 2:
            return Contraction(axes, rate, radius, push / (rate - gain), is_split=False)
    return None


def _rate(gain: float) -> float:
    """Most of the linear loop's decay is spent on disturbances and curvature, so that the region is large."""
    return 1 - (1 - gain) / 10


def _moved_corners(centres: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The length of the next y as (cells, corners of the cell), at the worst corner of the first disturbances.

    Also gives how far the other disturbances can add to that.
    """
    count = weights.shape[1]
    joint = min(weights.shape[2], _MOST_CORNER_AXES)
    corners = np.array(list(product((-1.0, 1.0), repeat=joint))).T
    lengths = np.linalg.norm(centres[:, :, None] + weights[:, :, :joint] @ corners, axis=1)
    return lengths.reshape(len(centres), 2**count, -1).max(axis=2), _pushes(weights, joint)


def _inner_radius(step: LoopStep, axes: Floats, a: Floats, rate: float) -> float:
    """A guess at the smallest ball that the disturbances cannot push the linear loop `a` out of, with some room."""
    count = len(axes)
    centre, weights, rest = _enclose(step, axes, np.zeros((count, 1)), np.full((count, 1), 1e-12))
    directions = np.random.default_rng(0).standard_normal((400, count))
    following = directions / np.linalg.norm(directions, axis=1, keepdims=True) @ a.T
    for radius in _LEAST_INNER * 1.15 ** np.arange(100):
        lengths, others = _moved_corners(centre + radius * following, np.tile(weights, (len(following), 1, 1)))
        if lengths.max() + others[0] + rest[0] < rate * radius:
            return float(1.3 * radius)
    return math.inf


def _by_boxes(step: LoopStep, axes: Floats, a: Floats) -> Contraction | None:
    """Branch and bound, given the linear loop `a` in y. A box that stays undecided limits the outer radius.

    On a box, |y| is at least its projection on the direction of the box's centre. |next y| less that projection is
    convex in the unknowns, so it is largest in a corner.
    """
    count, rate = len(axes), _rate(float(np.linalg.norm(a, 2)))
    inner, outer = _inner_radius(step, axes, a, rate), 1.0
    if not rate < 1 - NEUTRAL:
        return None
    corners = np.array(list(product((-1.0, 1.0), repeat=count))).T
    centres, half = np.zeros((1, count)), np.ones(count)
    # Near the centre, boxes must come down to the size of the inner ball.
    cuts = count * (_CUTS_PAST_INNER + math.ceil(-math.log2(min(inner, 1.0))))
    for cut in range(cuts + 1):
        if not len(centres) or outer <= 1.5 * inner:
            break
        moved, weights, rests = _enclose(step, axes, centres.T, np.tile(half[:, None], len(centres)))
        lengths, others = _moved_corners(moved, weights)
        lengths = (lengths + (others + rests)[:, None]) * (1 + 1e-12)
        directions = centres / np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-300)
        projections = (directions[:, :, None] * (centres[:, :, None] + half[:, None] * corners)).sum(axis=1)
        holds = (lengths <= inner).all(axis=1) | (lengths <= rate * projections * (1 - 1e-12)).all(axis=1)
        nearest = np.linalg.norm(np.maximum(abs(centres) - half, 0.0), axis=1) * (1 - 1e-9)
        undecided = np.flatnonzero(~holds & (nearest <= outer))
        undecided = undecided[np.argsort(nearest[undecided], kind="stable")]
        kept, given_up = np.split(undecided, [_MOST_BOXES if cut < cuts else 0])
        outer = float(nearest[given_up].min(initial=outer))
        half[cut % count] /= 2
        shift = np.eye(count)[cut % count] * half
        centres = np.vstack([centres[kept] - shift, centres[kept] + shift])
    return Contraction(axes, rate, outer, inner, is_split=True) if outer > 1.5 * inner else None
