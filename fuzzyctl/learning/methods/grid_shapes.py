"""The shapes with which ANFIS can lay out sets of its own."""

import math
from collections.abc import Callable

_HALF_HEIGHT = 1.1774
"""Where a Gaussian is 0.5, in sigmas."""

GRID_SHAPES: dict[str, Callable[[float, float], tuple[float, ...]]] = {
    "bell": lambda c, w: (c, w, 2.0),
    "gaussian": lambda c, w: (c, w / _HALF_HEIGHT),
    "triangle": lambda c, w: (c - 2 * w, c, c + 2 * w),
    "trapezoid": lambda c, w: (c - 1.6 * w, c - 0.4 * w, c + 0.4 * w, c + 1.6 * w),
    "pi-shape": lambda c, w: (c - 1.8 * w, c - 0.2 * w, c + 0.2 * w, c + 1.8 * w),
    "gaussian-product": lambda c, w: (c - 0.2 * w, 0.8 * w / _HALF_HEIGHT, c + 0.2 * w, 0.8 * w / _HALF_HEIGHT),
    "sigmoid-difference": lambda c, w: (c - w, 3 / w, c + w, 3 / w),
    "sigmoid-product": lambda c, w: (c - w, 3 / w, c + w, -3 / w),
    "cosine": lambda c, w: (c, 4 * w),
    "spike": lambda c, w: (c, 10 * w / math.log(2)),
}
"""By shape, the parameters of a set with the centre c whose degree is about 0.5 at the distance w from it."""
