"""The exact centroid of straight-edged sets under product implication and max, over all lanes at once.

Between two nodes the scaled sets are lines, and each is the highest over one interval at most.
"""

from collections.abc import Callable

from fuzzyctl.compiler import Pointer, Value, branching, maximum, minimum, select
from fuzzyctl.engine.mamdani.layout import NODE_COUNT, OUTLINE_HEADER, ROW_LENGTH, SET_COUNT
from fuzzyctl.engine.mamdani.polylines import strip


@branching
def under_envelope(outline: Pointer, level_of: Callable[[Value], Value], zero: Value) -> tuple[Value, Value]:
    """The area and the moment of an `outline`'s sets, each scaled by `level_of(position)`. Sums start from `zero`."""
    length, sets, xs = int(outline[ROW_LENGTH]), int(outline[SET_COUNT]), outline[OUTLINE_HEADER:]
    area = moment = zero
    for node in range(int(outline[NODE_COUNT]) - 1):
        x, width = xs[node], xs[node + 1] - xs[node]
        for i in range(sets):
            own = xs[(i + 1) * length + node :]
            if own[0] + own[1] > 0 and width > 0:
                left, right = level_of(i) * own[0], level_of(i) * own[1]
                start, end = zero, zero + 1.0
                for j in range(sets):
                    other = xs[(j + 1) * length + node :]
                    if j != i and other[0] + other[1] > 0:
                        ends = level_of(j) * other[0], level_of(j) * other[1]
                        start, end = _while_on_top(start, end, (left, right), ends, i < j)
                end = maximum(start, end)
                more_area, more_moment = strip(
                    x + start * width, left + start * (right - left), x + end * width, left + end * (right - left)
                )
                area, moment = area + more_area, moment + more_moment
    return area * (1 / 2), moment * (1 / 6)


def _while_on_top(
    start: Value, end: Value, own: tuple[Value, Value], other: tuple[Value, Value], is_earlier: Value
) -> tuple[Value, Value]:
    """Narrow the shares of the way across a cell to where one line lies above another. The earlier wins a tie."""
    # Both lines of a pair do the same sum, so that they agree to the bit on where they cross.
    before, after = (select(is_earlier, a - b, b - a) for a, b in zip(own, other, strict=True))
    cut = minimum(maximum(before / (before - after), 0.0), 1.0)
    leads, trails = (select(is_earlier, gap >= 0.0, gap < 0.0) for gap in (before, after))
    return maximum(start, select(leads, 0.0, cut)), minimum(end, select(trails, 1.0, cut))
