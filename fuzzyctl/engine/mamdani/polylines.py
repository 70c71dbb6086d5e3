"""Compiled work on polylines: laying out straight-edged sets, and defuzzifying an aggregated set."""

import math

import numpy as np

from fuzzyctl.compiler import WIDTH, Pointer, Value, across_lanes, any_lane, branching, load, maximum, minimum, spread
from fuzzyctl.engine.mamdani.layout import NODE_COUNT, OUTLINE_HEADER, ROW_LENGTH, SET_COUNT, Route
from fuzzyctl.model import TIE

_LEAST_PLATEAU = 1e-9
"""A narrower one is a peak that rounding has cut."""


@branching
def sort(values: Pointer, count: Value) -> Value:
    """Shell's sort of `count` `values`, in place and without repeats. Gives the new count."""
    gap = count
    while gap > 1:
        gap = (gap * 29 >> 6) if gap > 4 else 1
        for k in range(gap, count):
            value, position = values[k], k
            while position >= gap and values[position - gap] > value:
                values[position] = values[position - gap]
                position -= gap
            values[position] = value
    kept = 0
    for k in range(count):
        if kept == 0 or values[k] != values[kept - 1]:
            values[kept] = values[k]
            kept += 1
    return kept


@branching
def build_outline(outline: Pointer, rows: Pointer) -> None:
    """Fill an `outline` from `rows` of one vector each: for each set, its count of corners and their (x, degree).

    A row of the outline has room for two nodes at each corner and at each end of the range.
    """
    sets, length, xs = int(outline[SET_COUNT]), int(outline[ROW_LENGTH]), outline[OUTLINE_HEADER:]
    # The corners wait in the upper half of the row, which the nodes reach only after reading them.
    waiting, count, corners = xs[length >> 1 :], 2, rows
    waiting[0], waiting[1] = -1.0, 1.0
    for _ in range(sets):
        for corner in range(int(corners[0])):
            waiting[count] = minimum(maximum(corners[(1 + 2 * corner) * WIDTH], -1.0), 1.0)
            count += 1
        corners = _next_set(corners)
    count, node = sort(waiting, count), 0
    for k in range(count):
        x, corners, jumps = waiting[k], rows, False
        for s in range(sets):
            degrees = xs[(s + 1) * length + node :]
            before, after = _beside(corners, x)
            degrees[0], degrees[1] = before if x > -1 else 0.0, after if x < 1 else 0.0
            jumps |= degrees[0] != degrees[1]
            corners = _next_set(corners)
        xs[node] = xs[node + 1] = x
        node += 1 + jumps
    outline[NODE_COUNT] = node


@branching
def _next_set(corners: Pointer) -> Pointer:
    return corners[(1 + 2 * int(corners[0])) * WIDTH :]


@branching
def _beside(corners: Pointer, x: Value) -> tuple[Value, Value]:
    """A set's degree just left and just right of x."""
    before = after = y0 = corners[2 * WIDTH]
    x0 = -math.inf
    for corner in range(int(corners[0])):
        x1, y1 = corners[(1 + 2 * corner) * WIDTH], corners[(2 + 2 * corner) * WIDTH]
        if x1 <= x:
            before, after = y1 if x0 < x else before, y1
        elif corner > 0 and x0 < x:
            before = after = (y0 * (x1 - x) + y1 * (x - x0)) / (x1 - x0)
        x0, y0 = x1, y1
    return before, after


def strip(x0: Value, y0: Value, x1: Value, y1: Value) -> tuple[Value, Value]:
    """Twice the area and six times the moment under the segment from (`x0`, `y0`) to (`x1`, `y1`)."""
    return (x1 - x0) * (y0 + y1), (x1 - x0) * (x0 * (y0 + y0 + y1) + x1 * (y0 + y1 + y1))


def _strips(xs: Pointer, ys: Pointer, k: Value, lanes: int) -> tuple[Value, Value]:
    return strip(load(xs, k, lanes), load(ys, k, lanes), load(xs, k + 1, lanes), load(ys, k + 1, lanes))


@branching
def defuzzify(method: str, xs: Pointer, ys: Pointer, count: Value, route: Route) -> tuple[Value, Value]:
    """The area under a polyline of `count` points (`xs`, `ys`), and its value by a `method`, on this `route`."""
    if route is Route.SAMPLES:
        return _defuzzify_samples(method, xs, ys, count)
    areas, moments, k = spread(0.0), spread(0.0), 0
    while k + WIDTH < count:
        more_areas, more_moments = _strips(xs, ys, k, WIDTH)
        areas, moments, k = areas + more_areas, moments + more_moments, k + WIDTH
    area, moment = across_lanes(np.add, areas), across_lanes(np.add, moments)
    for rest in range(k, count - 1):
        more_area, more_moment = _strips(xs, ys, rest, 0)
        area, moment = area + more_area, moment + more_moment
    if method == "centroid":
        return area / 2, moment / (3 * area)
    if not area > 0:
        return 0.0, math.nan
    return area / 2, _bisector(xs, ys, count, area / 2) if method == "bisector" else _maximum(
        method, xs, ys, count, route
    )


@branching
def _bisector(xs: Pointer, ys: Pointer, count: Value, area: Value) -> Value:
    """Sought just below and just above half the area, so that a gap between the halves gives its middle."""
    result, passed, k = 0.0, 0.0, 0
    for share in (0.5 - 1e-13, 0.5 + 1e-13):
        while k + WIDTH < count - 1:
            more = across_lanes(np.add, _strips(xs, ys, k, WIDTH)[0]) * 0.5
            if passed + more >= share * area:
                break
            passed, k = passed + more, k + WIDTH
        while k < count - 2:
            more = _strips(xs, ys, k, 0)[0] * 0.5
            if passed + more >= share * area:
                break
            passed, k = passed + more, k + 1
        # Scaled by the segment's height, so that a faint set does not underflow.
        width, height = xs[k + 1] - xs[k], ys[k] + ys[k + 1]
        rest, start, end = (share * area - passed) / (height * width), ys[k] / height, ys[k + 1] / height
        result += xs[k] + width * 2 * rest / (start + math.sqrt(maximum(start * start + 2 * (end - start) * rest, 0.0)))
    return result / 2


@branching
def _maximum(method: str, xs: Pointer, ys: Pointer, count: Value, route: Route) -> Value:
    """Plateaus weigh by their width; without any, each peak weighs the same, as does each of MATLAB's samples."""
    bar = _highest(ys, count) * (1 - TIE)
    first, last, width, moment, peaks, peak_sum = math.inf, -math.inf, 0.0, 0.0, 0, 0.0
    start = _run_end(ys, 0, count, bar, False)
    while start < count:
        end = start + 1 if route is Route.SAMPLES else _run_end(ys, start, count, bar, True)
        low, last = xs[start], xs[end - 1]
        if route is Route.NODES and last - low > _LEAST_PLATEAU:
            low = _flank(xs, ys, start, -1, bar) if start > 1 else low
            last = _flank(xs, ys, end - 1, 1, bar) if end < count - 1 else last
        first, peaks, peak_sum = minimum(first, low), peaks + 1, peak_sum + low
        width, moment = width + (last - low), moment + (last - low) * (last + low) / 2
        start = _run_end(ys, end, count, bar, False)
    if method == "mean-of-maximum":
        return moment / width if width > _LEAST_PLATEAU else peak_sum / peaks
    return first if method == "smallest-of-maximum" else last


@branching
def _highest(ys: Pointer, count: Value) -> Value:
    tops, k = spread(0.0), 0
    while k + WIDTH <= count:
        tops, k = maximum(load(ys, k), tops), k + WIDTH
    top = across_lanes(maximum, tops)
    for rest in range(k, count):
        top = maximum(ys[rest], top)
    return top


@branching
def _run_end(ys: Pointer, k: Value, count: Value, bar: Value, high: bool) -> Value:
    """The first point from `k` on that is not on this side of the bar."""
    while k + WIDTH <= count and not any_lane((load(ys, k) >= bar) ^ high):
        k += WIDTH
    while k < count and not (ys[k] >= bar) ^ high:
        k += 1
    return k


@branching
def _flank(xs: Pointer, ys: Pointer, edge: Value, side: int, bar: Value) -> Value:
    """A plateau ends between two nodes: where the flank beside it, carried on, reaches the bar."""
    near, far = edge + side, edge + 2 * side
    share = (bar - ys[near]) * (xs[near] - xs[far]) / ((ys[near] - ys[far]) * (xs[edge] - xs[near]))
    return xs[near] + (share if 0 < share < 1 else 1.0) * (xs[edge] - xs[near])


@branching
def _defuzzify_samples(method: str, xs: Pointer, ys: Pointer, count: Value) -> tuple[Value, Value]:
    """From plain sums over the samples."""
    area = moment = 0.0
    for k in range(count):
        area, moment = area + ys[k], moment + xs[k] * ys[k]
    if method == "centroid" or not area > 0:
        return area, moment / area
    if method == "bisector":
        passed, k = ys[0], 0
        while passed < area / 2 and k < count - 1:
            k += 1
            passed += ys[k]
        return area, xs[k]
    return area, _maximum(method, xs, ys, count, Route.SAMPLES)
