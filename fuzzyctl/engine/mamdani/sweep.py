"""One lane's aggregated set, traced exactly: between two nodes it bends only where lines and levels cross."""

import math

from fuzzyctl.compiler import Pointer, Value, branching, maximum, minimum
from fuzzyctl.engine.mamdani.layout import NODE_COUNT, OUTLINE_HEADER
from fuzzyctl.engine.mamdani.polylines import sort

# What the sweep notes of each firing conclusion: its level and the offset of its degrees.
FIRING = 2
# And of each in a cell: the level at which it is cut, and its degree at both ends.
_LINE = 3


def sweep_room(conclusions: int, nodes: int, summed: bool) -> tuple[int, int]:
    """The points and the scratch space for a sweep of this many `conclusions` and `nodes`, `summed` or under max."""
    points = nodes * (2 + 4 * conclusions) + _most_bends(conclusions, summed)
    return points, 2 * points + (FIRING + _LINE) * conclusions


def _most_bends(depth: Value, summed: bool) -> Value:
    return depth + 1 if summed else 2 * depth * depth


@branching
def sweep(
    outline: Pointer, firing: Pointer, fired: Value, room: Value, product: bool, summed: bool
) -> tuple[Pointer, Pointer, Value]:
    """The aggregated set as x, y and a count of at most `room` points.

    `firing` notes the `fired` conclusions on the `outline`'s sets, and the scratch space follows it. The implication
    is the `product` or else min, and the sets are `summed` or else joined by max.
    """
    xs, nodes, lines = outline[OUTLINE_HEADER:], int(outline[NODE_COUNT]), firing[FIRING * fired :]
    out_xs = lines[_LINE * fired :]
    out_ys, points = out_xs[room:], 0
    for node in range(nodes):
        depth, y = 0, 0.0
        for f in range(fired):
            level, degrees = firing[FIRING * f], xs[int(firing[FIRING * f + 1]) + node :]
            left, right = degrees[-1], degrees[0]
            left = left if node else 0.0
            cut, factor = (math.inf, level) if product else (level, 1.0)
            line = lines[_LINE * depth :]
            line[0], line[1], line[2] = cut, left * factor, right * factor
            implied = minimum(cut, right * factor)
            y = y + implied if summed else maximum(y, implied)
            depth += left + right > 0
        # Only lines that coincide but for rounding cross often enough to run out of room.
        if node > 0 and depth > int(product) and points + _most_bends(depth, summed) + nodes <= room:
            bends = _bends(lines, depth, product, summed, out_xs[points:])
            for b in range(points, points + bends):
                t = out_xs[b]
                out_xs[b], out_ys[b] = xs[node - 1] + t * (xs[node] - xs[node - 1]), _height(lines, depth, summed, t)
            points += bends
        out_xs[points], out_ys[points] = xs[node], y
        points += 1
    return out_xs, out_ys, points


@branching
def _bends(lines: Pointer, depth: Value, product: bool, summed: bool, out: Pointer) -> Value:
    """The shares of the way across a cell at which the aggregated set may bend, in order."""
    count = 0
    for i in range(depth):
        line = lines[_LINE * i :]
        for j in [i] if summed else range(depth):
            other = lines[_LINE * j :]
            if not product:
                count += _crossing(line[1] - other[0], line[2] - other[0], out[count:])
            if not summed and j < i:
                count += _crossing(line[1] - other[1], line[2] - other[2], out[count:])
    return sort(out, count) if count > 1 else count


def crosses(before: Value, after: Value) -> Value:
    """Whether a difference changes sign from `before` to `after`."""
    return ((before < 0) & (after > 0)) | ((after < 0) & (before > 0))


@branching
def _crossing(before: Value, after: Value, out: Pointer) -> Value:
    """Placed a hair towards the higher side, so that even a faint level is reached there."""
    if crosses(before, after):
        out[0] = before / (before - after) + (1e-15 if before < 0 else -1e-15)
    return crosses(before, after)


@branching
def _height(lines: Pointer, depth: Value, summed: bool, t: Value) -> Value:
    y = 0.0
    for i in range(depth):
        line = lines[_LINE * i :]
        implied = minimum(line[0], line[1] + t * (line[2] - line[1]))
        y = y + implied if summed else maximum(y, implied)
    return y
