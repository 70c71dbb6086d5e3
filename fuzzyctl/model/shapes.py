"""Membership shapes. A new shape is one decorated function in this file.

The functions are branch-free NumPy, so the same definition draws a plot and, called on traced
values, becomes a part of the graph. Parameters may be traced too: choose with `np.where`, not `if`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np

ParameterKind = Literal["position", "width", "slope", "number"]
"""How a parameter follows a change of units: as x, as a difference of x, as 1/x, or not at all."""

Traceable = Callable[..., Any]
"""A function without branches, which takes numbers, arrays and traced values alike."""


@dataclass(frozen=True)
class Shape:
    """A family of membership functions, with what the engine and the analyses need to know about it."""

    name: str
    #: Names and kinds, in order. The shape "points" repeats its two.
    parameters: dict[str, ParameterKind]
    #: (x, *parameters) -> degree.
    degree: Traceable
    #: Straight-edged shapes only: parameters -> [(x, degree)] in rising x. Beyond them the degree stays level.
    corners: Traceable | None = None
    #: Monotonic shapes only: (degree, *parameters) -> x.
    inverse: Traceable | None = None
    #: parameters -> the x that stands for the set in a weighted average.
    peak: Traceable | None = None
    #: parameters -> the (low, high) outside which the degree is nearly constant.
    extent: Traceable | None = None
    #: Shapes that never quite reach 0: (x, *parameters) -> the degree's logarithm, which cannot underflow.
    log_degree: Traceable | None = None
    #: Whether the positions must be given from left to right.
    rising: bool = False

    def kinds(self, count: int) -> list[ParameterKind]:
        """The kind of each of `count` parameters."""
        return (list(self.parameters.values()) * count)[:count]


SHAPES: dict[str, Shape] = {}


def _shape(name: str, parameters: str, **traits: Any) -> Callable[[Traceable], Traceable]:
    """Register a shape. A parameter is written `name` for a position, or `name:kind`."""

    def register(degree: Traceable) -> Traceable:
        kinds: dict[str, Any] = dict([*word.split(":"), "position"][:2] for word in parameters.split())
        assert name not in SHAPES, f"there is a shape named '{name}' already"
        SHAPES[name] = Shape(name, kinds, degree, **traits)
        return degree

    return register


def _rise(x: Any, foot: Any, top: Any) -> Any:
    """A line from 0 at the foot to 1 at the top. If the two are equal, it is a vertical edge with the value 1."""
    return np.where(x >= top, 1.0, np.maximum((x - foot) * np.divide(1.0, top - foot), 0.0))


@_shape(
    "trapezoid",
    "a b c d",
    corners=lambda a, b, c, d: [(a, 0.0), (b, 1.0), (c, 1.0), (d, 0.0)],
    peak=lambda a, b, c, d: (b + c) / 2,
    rising=True,
)
def trapezoid(x: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    rising = np.where(x >= b, 1.0, (x - a) * np.divide(1.0, b - a))
    falling = np.where(x <= c, 1.0, (x - d) * np.divide(-1.0, d - c))
    return np.maximum(np.minimum(rising, falling), 0.0)


@_shape(
    "triangle", "a b c", corners=lambda a, b, c: [(a, 0.0), (b, 1.0), (c, 0.0)], peak=lambda a, b, c: b, rising=True
)
def triangle(x: Any, a: Any, b: Any, c: Any) -> Any:
    """The degree of `x` in a triangle with its feet at `a` and `c` and its peak at `b`."""
    return trapezoid(x, a, b, b, c)


@_shape(
    "rectangle",
    "a b",
    corners=lambda a, b: [(a, 0.0), (a, 1.0), (b, 1.0), (b, 0.0)],
    peak=lambda a, b: (a + b) / 2,
    rising=True,
)
def rectangle(x: Any, a: Any, b: Any) -> Any:
    return trapezoid(x, a, a, b, b)


@_shape(
    "ramp",
    "foot top",
    corners=lambda foot, top: [
        (np.minimum(foot, top), 1.0 * (top < foot)),
        (np.maximum(foot, top), 1.0 * (top >= foot)),
    ],
    inverse=lambda degree, foot, top: foot + degree * (top - foot),
    peak=lambda foot, top: top,
)
def ramp(x: Any, foot: Any, top: Any) -> Any:
    """0 at the foot and 1 from the top on, rising or falling: an open shoulder."""
    return np.where(top >= foot, _rise(x, foot, top), _rise(-x, -foot, -top))


@_shape(
    "step",
    "edge direction:slope",
    corners=lambda edge, direction: [(edge, 1.0 * (direction < 0)), (edge, 1.0 * (direction >= 0))],
    peak=lambda edge, direction: edge,
)
def step(x: Any, edge: Any, direction: Any) -> Any:
    """1 at the edge and on the side of it that the direction's sign gives, and 0 on the other side."""
    return 1.0 * ((x - edge) * direction >= 0)


def _pairs(*flat: Any) -> list[tuple[Any, Any]]:
    return list(zip(flat[::2], flat[1::2], strict=True))


def _middle_of_highest(*flat: Any) -> Any:
    xs, degrees = flat[::2], flat[1::2]
    top = degrees[0]
    for degree in degrees:
        top = np.maximum(top, degree)
    return sum(x * (y >= top) for x, y in zip(xs, degrees, strict=True)) / sum(1.0 * (y >= top) for y in degrees)


@_shape("points", "x degree:number", corners=_pairs, peak=_middle_of_highest, rising=True)
def points(x: Any, *flat: Any) -> Any:
    """Straight lines through x1, degree1, x2, degree2, …; at a vertical edge, the higher degree."""
    corners = _pairs(*flat)
    degree = np.maximum((x <= corners[0][0]) * corners[0][1], (x >= corners[-1][0]) * corners[-1][1])
    for (x0, y0), (x1, y1) in pairwise(corners):
        line = np.where(x >= x1, y1, y0 + (x - x0) * np.divide(y1 - y0, x1 - x0))
        degree = np.maximum(degree, np.where((x >= x0) * (x <= x1), line, 0.0))
    return degree


@_shape("constant", "value", peak=lambda value: value)
def constant(x: Any, value: Any) -> Any:
    """A singleton, which is also a zero-order Sugeno consequent."""
    return 1.0 * np.equal(x, value)


def _around(reach: float) -> Traceable:
    return lambda centre, width, *_: (centre - reach * width, centre + reach * width)


def _first(centre: Any, *_: Any) -> Any:
    return centre


def _log_gaussian(x: Any, centre: Any, sigma: Any) -> Any:
    z = (x - centre) * np.divide(1.0, sigma)
    return -0.5 * (z * z)


@_shape("gaussian", "centre sigma:width", peak=_first, extent=_around(4), log_degree=_log_gaussian)
def gaussian(x: Any, centre: Any, sigma: Any) -> Any:
    """The degree of `x` in a Gaussian set with this `centre` and the standard deviation `sigma`."""
    return np.exp(_log_gaussian(x, centre, sigma))


def _log_gaussian_product(x: Any, left: Any, left_sigma: Any, right: Any, right_sigma: Any) -> Any:
    below, above = np.minimum(x, left), np.maximum(x, right)
    return _log_gaussian(below, left, left_sigma) + _log_gaussian(above, right, right_sigma)


@_shape(
    "gaussian-product",
    "left left_sigma:width right right_sigma:width",
    peak=lambda left, _, right, __: (left + right) / 2,
    extent=lambda left, left_sigma, right, right_sigma: (left - 4 * left_sigma, right + 4 * right_sigma),
    log_degree=_log_gaussian_product,
)
def gaussian_product(x: Any, left: Any, left_sigma: Any, right: Any, right_sigma: Any) -> Any:
    return np.exp(_log_gaussian_product(x, left, left_sigma, right, right_sigma))


def _log_logistic(t: Any) -> Any:
    """The logarithm of 1 / (1 + e^t)."""
    return -np.maximum(t, 0.0) - np.log(1 + np.exp(-abs(t)))


def _bell_exponent(x: Any, centre: Any, width: Any, slope: Any) -> Any:
    return 2 * slope * np.log(np.maximum(abs(x - centre) * np.divide(1.0, width), 1e-300))


@_shape(
    "bell",
    "centre width:width slope:number",
    peak=_first,
    extent=lambda centre, width, slope: _around(999 ** (0.5 / max(abs(slope), 0.1)))(centre, width),
    log_degree=lambda *arguments: _log_logistic(_bell_exponent(*arguments)),
)
def bell(x: Any, centre: Any, width: Any, slope: Any) -> Any:
    return 1 / (1 + np.exp(_bell_exponent(x, centre, width, slope)))


def _sigmoids_extent(*flat: float) -> tuple[float, float]:
    ends = [centre + side * 9 / slope for centre, slope in _pairs(*flat) for side in (-1, 1)]
    return min(ends), max(ends)


@_shape(
    "sigmoid",
    "centre slope:slope",
    inverse=lambda degree, centre, slope: centre + np.log(np.divide(degree, 1 - degree)) / slope,
    extent=_sigmoids_extent,
    log_degree=lambda x, centre, slope: _log_logistic(slope * (centre - x)),
)
def sigmoid(x: Any, centre: Any, slope: Any) -> Any:
    return 1 / (1 + np.exp(slope * (centre - x)))


_TWO_SIGMOIDS = "left left_slope:slope right right_slope:slope"
_BETWEEN = {"peak": lambda left, _, right, __: (left + right) / 2, "extent": _sigmoids_extent}


@_shape("sigmoid-difference", _TWO_SIGMOIDS, **_BETWEEN)
def sigmoid_difference(x: Any, left: Any, left_slope: Any, right: Any, right_slope: Any) -> Any:
    return abs(sigmoid(x, left, left_slope) - sigmoid(x, right, right_slope))


@_shape("sigmoid-excess", _TWO_SIGMOIDS, **_BETWEEN)
def sigmoid_excess(x: Any, left: Any, left_slope: Any, right: Any, right_slope: Any) -> Any:
    """The difference of two sigmoids, floored at 0."""
    return np.maximum(sigmoid(x, left, left_slope) - sigmoid(x, right, right_slope), 0.0)


@_shape("sigmoid-product", _TWO_SIGMOIDS, **_BETWEEN)
def sigmoid_product(x: Any, left: Any, left_slope: Any, right: Any, right_slope: Any) -> Any:
    return sigmoid(x, left, left_slope) * sigmoid(x, right, right_slope)


def smooth(t: Any) -> Any:
    """Two parabolas from (0, 0) to (1, 1)."""
    return np.where(t <= 0.5, 2 * t * t, 1 - 2 * (1 - t) * (1 - t))


def unsmooth(t: Any) -> Any:
    """The inverse of `smooth`."""
    return np.where(t <= 0.5, np.sqrt(t / 2), 1 - np.sqrt((1 - t) / 2))


@_shape("s-shape", "a b", inverse=lambda degree, a, b: a + (b - a) * unsmooth(degree), peak=lambda a, b: b, rising=True)
def s_shape(x: Any, a: Any, b: Any) -> Any:
    return smooth(_rise(x, a, b))


@_shape("z-shape", "a b", inverse=lambda degree, a, b: b - (b - a) * unsmooth(degree), peak=_first, rising=True)
def z_shape(x: Any, a: Any, b: Any) -> Any:
    return smooth(_rise(-x, -b, -a))


@_shape("pi-shape", "a b c d", peak=lambda a, b, c, d: (b + c) / 2)
def pi_shape(x: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    return s_shape(x, a, b) * z_shape(x, c, d)


@_shape("cosine", "centre width:width", peak=_first, extent=_around(0.5))
def cosine(x: Any, centre: Any, width: Any) -> Any:
    """One raised period over the full width."""
    return np.where(abs(x - centre) < width / 2, (1 + np.cos((x - centre) * np.divide(2 * np.pi, width))) / 2, 0.0)


def _log_spike(x: Any, centre: Any, width: Any) -> Any:
    return abs(x - centre) * np.divide(-10.0, width)


@_shape("spike", "centre width:width", peak=_first, extent=_around(1), log_degree=_log_spike)
def spike(x: Any, centre: Any, width: Any) -> Any:
    return np.exp(_log_spike(x, centre, width))


@_shape(
    "concave",
    "inflection end",
    inverse=lambda degree, inflection, end: 2 * end - inflection - np.divide(end - inflection, degree),
    peak=lambda inflection, end: end,
)
def concave(x: Any, inflection: Any, end: Any) -> Any:
    short = np.where(inflection <= end, x < end, x > end)
    return np.where(short, np.divide(end - inflection, 2 * end - inflection - x), 1.0)


@_shape(
    "arc",
    "foot top",
    inverse=lambda degree, foot, top: top + (foot - top) * np.sqrt(1 - degree * degree),
    peak=lambda foot, top: top,
)
def arc(x: Any, foot: Any, top: Any) -> Any:
    """A quarter of an ellipse, then 1."""
    t = ramp(x, foot, top)
    return np.sqrt(t * (2 - t))


@_shape("semi-ellipse", "a b", peak=lambda a, b: (a + b) / 2, rising=True)
def semi_ellipse(x: Any, a: Any, b: Any) -> Any:
    t = _rise(x, a, b)
    return 2 * np.sqrt(t * (1 - t))


def positions(shape: Shape, parameters: Sequence[float]) -> list[float]:
    """Those `parameters` of a `shape` that are positions on the universe, and not widths or slopes."""
    return [p for p, kind in zip(parameters, shape.kinds(len(parameters)), strict=True) if kind == "position"]
