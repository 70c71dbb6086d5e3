"""The parameters of sets that each move on their own, as the learners' sets do.

No corner is tied to one of another set, so a set can slide and widen alone. In a readable space the labels still keep
their order, and an input's sets go on overlapping and covering the ends of its range.
"""

from itertools import pairwise
from typing import NamedTuple

from fuzzyctl.model import SHAPES, Address, Output, Range, Term, Variable
from fuzzyctl.parameters.parameter import Collector, Member, Order

_PEAK_DISTANCE = 0.15
"""How close neighbouring peaks may come, as a share of their distance in an even partition."""
_LEAST_OVERLAP = 0.5
"""How far the feet of neighbours must pass each other, as a share of the distance between their tops at the start."""
_SLOPE_RATIOS = 0.5, 3.0
"""The least and the greatest slope of a curve, relative to its start."""


class _Knot(NamedTuple):
    """The corners of one set that coincide, as those of a vertical edge do."""

    position: float
    addresses: list[Address]


class _Set:
    def __init__(self, term: Term, address: Address, span: float) -> None:
        self.term, self.address = term, address
        corners: dict[float, list[Address]] = {}
        for k, kind in enumerate(SHAPES[term.shape].kinds(len(term.parameters))):
            if kind == "position":
                corners.setdefault(term.parameters[k], []).append((*address, "parameters", k))
        self.knots = [_Knot(position, corners[position]) for position in sorted(corners)]
        degrees = term.degree(sorted(corners))
        self.tops = [knot for knot, degree in zip(self.knots, degrees, strict=True) if degree >= degrees.max() - 1e-9]
        #: The knots beyond which the set is 0, on the left and on the right. A curve or a shoulder has None.
        self.left, self.right = (
            knot if term.degree(knot.position + side * 1e-9 * span) == 0 else None
            for knot, side in ((self.knots[0], -1), (self.knots[-1], 1))
        )


def add_separate_sets(found: Collector, system: str, variable: Variable, address: Address, stretch: Range) -> None:
    """Add a parameter for each corner, width and slope of each set.

    Args:
        found: Collects the parameters and their orders.
        system: The name of the fuzzy system.
        variable: One of its inputs or outputs.
        address: The variable's address.
        stretch: The least and the greatest length of an edge or a width, relative to its start.
    """
    (low, high), is_output = variable.range, isinstance(variable, Output)
    kind, span = "output-sets" if is_output else "input-sets", high - low
    sets = [_Set(t, (*address, "terms", k), span) for k, t in enumerate(variable.terms) if t.shape in SHAPES]
    by_peak, must_cover = sorted(sets, key=lambda one: one.tops[0].position), found.readable and not is_output
    for one in sets:
        name = f"{system}.{variable.name}.sets.{one.term.name}"
        # A raised cosine has no corner at its ends, so only staying put and widening is sure to open no gap.
        is_held = must_cover and one.term.shape == "cosine"
        for k, knot in enumerate(() if is_held else one.knots):
            reach = stretch[1] * (span + one.knots[-1].position - one.knots[0].position)
            # Some of the set's top stays within the range.
            least = low if knot is one.tops[-1] else low - reach
            most = high if knot is one.tops[0] else high + reach
            if must_cover and knot is by_peak[0].left and knot.position <= low:
                most = (low + knot.position) / 2
            if must_cover and knot is by_peak[-1].right and knot.position >= high:
                least = (high + knot.position) / 2
            member = Member(found.offer(f"{name}.{k + 1}", kind, knot.position), knot.addresses)
            found.add([member], valid=(least, most), step=span / (4 * len(sets)))
        for a, b in pairwise(one.knots):
            length = b.position - a.position
            found.orders += [*_order(a, b, stretch[0] * length), *_order(b, a, -stretch[1] * length)]
        _add_widths(found, one, name, kind, (1.0, stretch[1]) if is_held else stretch)
    for left, right in pairwise(by_peak if found.readable else ()):
        # A sigmoid has no peak. Its centre keeps its order, but may come close to a neighbour's top.
        have_peaks = all(SHAPES[one.term.shape].peak for one in (left, right))
        distance = _PEAK_DISTANCE * span / (len(sets) - 1) if have_peaks else 0.0
        found.orders += _order(left.tops[-1], right.tops[0], distance)
        if must_cover:
            overlap = _LEAST_OVERLAP * (right.tops[0].position - left.tops[-1].position)
            found.orders += _order(right.left, left.right, overlap)
            # "Low" never reaches further to the right than "medium" does.
            found.orders += [*_order(left.left, right.left, 0.0), *_order(left.right, right.right, 0.0)]


def _order(lower: _Knot | None, upper: _Knot | None, gap: float) -> list[Order]:
    return [Order(lower.addresses[0], upper.addresses[0], gap)] if lower and upper else []


def _add_widths(found: Collector, one: _Set, name: str, sets_kind: str, stretch: Range) -> None:
    """The widths and slopes of a curve."""
    for k, (word, kind) in enumerate(() if one.term.corners else SHAPES[one.term.shape].parameters.items()):
        if kind != "position":
            value = one.term.parameters[k]
            tunable = found.offer(f"{name}.{word}", sets_kind if kind == "width" else "slopes", value)
            least, most = sorted(value * ratio for ratio in (stretch if kind == "width" else _SLOPE_RATIOS))
            found.add([Member(tunable, [(*one.address, "parameters", k)])], valid=(least, most))
