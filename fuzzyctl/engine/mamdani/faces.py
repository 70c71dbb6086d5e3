"""The exact centroid under min implication and max aggregation, in closed form.

The output sets' outlines cut the plane into faces, each covered by one group of sets. The aggregated
set fills a face up to the highest level in its group. So area and moment are sums over the faces of
piecewise polynomials in one level, however deeply the sets overlap.

In memory: the count of faces, or −1 if they found no room; then for each face its count of sets,
their positions, its count of pieces, the height at which each piece starts, and the pieces.
"""

from collections.abc import Callable

from fuzzyctl.arrays import Floats
from fuzzyctl.compiler import (
    INTEGERS,
    Array,
    Pointer,
    Value,
    allocate,
    branching,
    load,
    local,
    maximum,
    minimum,
    multiply_add,
    release,
    store,
)
from fuzzyctl.engine.mamdani.layout import NODE_COUNT, OUTLINE_HEADER, ROW_LENGTH, SET_COUNT
from fuzzyctl.engine.mamdani.polylines import sort
from fuzzyctl.engine.mamdani.sweep import crosses

# A piece: its height; the area and the moment below it; and their terms in the rise t from its start.
HEIGHT, AREA, MOMENT, AREA_1, AREA_2, MOMENT_1, MOMENT_2, MOMENT_3, PIECE = range(9)
FEW_PIECES = 12
"""Up to this many in a face, adding every piece on whole vectors beats a search in each lane."""


def _filled(piece: Pointer, rise: Value, area: Value, moment: Value) -> tuple[Value, Value]:
    """Add to an area and a moment those of a piece, filled this far above its start."""
    t = minimum(maximum(rise, 0.0), piece[HEIGHT])
    width = multiply_add(t, piece[AREA_2], piece[AREA_1])
    turning = multiply_add(t, multiply_add(t, piece[MOMENT_3], piece[MOMENT_2]), piece[MOMENT_1])
    return multiply_add(t, width, area), multiply_add(t, turning, moment)


@branching
def under_faces(faces: Pointer, level_of: Callable[[Value], Value], zero: Value) -> tuple[Value, Value]:
    """The area and the moment of the `faces`, with each set cut at `level_of(position)`. Sums start from `zero`."""
    face, area, moment = faces[1:], zero, zero
    for _ in range(int(faces[0])):
        members = int(face[0])
        level = level_of(int(face[1]))
        for member in range(2, members + 1):
            level = maximum(level, level_of(int(face[member])))
        count, starts = int(face[members + 1]), face[members + 2 :]
        pieces = starts[count:]
        face = pieces[count * PIECE :]
        if count > FEW_PIECES:
            more_area, more_moment = _by_search(starts, pieces, count, level)
            area, moment = area + more_area, moment + more_moment
        else:
            for p in range(count):
                area, moment = _filled(pieces[p * PIECE :], level - starts[p], area, moment)
    return area, moment


@branching
def _by_search(starts: Pointer, pieces: Pointer, count: Value, level: Value) -> tuple[Value, Value]:
    """The lanes search side by side, so that none waits for another's memory."""
    width = level.lanes
    results = local(3 * width)
    store(results, 0, level, width)
    levels, found, span = [results[lane] for lane in range(width)], [0] * width, count
    while span > 1:
        half = span >> 1
        found = [k + (half & -(starts[k + half] <= own)) for k, own in zip(found, levels, strict=True)]
        span -= half
    for lane in range(width):
        piece = pieces[found[lane] * PIECE :]
        filled = _filled(piece, levels[lane] - starts[found[lane]], piece[AREA], piece[MOMENT])
        results[width + lane], results[2 * width + lane] = filled
    return load(results, width, width), load(results, 2 * width, width)


def piece_counts(faces: Floats) -> tuple[list[int], int]:
    """How many pieces each of the `faces` has, and how many floats they all take."""
    counts, end = [], 1
    for _ in range(int(faces[0])):
        end += int(faces[end]) + 1
        counts.append(int(faces[end]))
        end += 1 + counts[-1] * (PIECE + 1)
    return counts, end


# An edge of a face: its ends, +1 on top of the face or −1 below it, and the face's previous edge.
_X0, _Y0, _X1, _Y1, _SIDE, _PREVIOUS, _EDGE = range(7)
# A face while it is gathered: a hash of its group, the face of that group less one set, that set, its last edge.
_HASH, _PARENT, _SET, _LAST, _FACE = range(5)


@branching
def build_faces(outline: Pointer, out: Pointer, room: Value) -> None:
    """Write to `out` the faces of an `outline` whose degrees are 0 at both ends, if they fit into that much `room`."""
    edges = Array(allocate(room * _EDGE), (room, _EDGE))
    faces = Array(allocate((room >> 2) * _FACE, INTEGERS), (room >> 2, _FACE))
    heights, terms = allocate(2 * room), Array(allocate(2 * room * PIECE), (2 * room, PIECE))
    face_count, used = _gather(outline, edges, faces), 1
    out[0] = face_count
    for f in range(face_count):
        members, ancestor = 0, f
        while ancestor >= 0 and used + members + 2 < room:
            members += 1
            out[used + members], ancestor = faces[ancestor, _SET], faces[ancestor, _PARENT]
        count = _merge(heights, terms, _slice(edges, faces[f, _LAST], heights, terms))
        if used + members + 3 + count * (PIECE + 1) > room:
            out[0] = -1
            break
        out[used], out[used + members + 1] = members, count
        used += members + 2
        below_area = below_moment = 0.0
        for p in range(count):
            piece = out[used + count + p * PIECE :]
            out[used + p] = heights[p]
            for term in range(PIECE):
                piece[term] = terms[p, term]
            piece[AREA], piece[MOMENT] = below_area, below_moment
            below_area, below_moment = _filled(piece, piece[HEIGHT], below_area, below_moment)
        used += count * (PIECE + 1)
    release(edges.start, faces.start, heights, terms.start)


@branching
def _gather(outline: Pointer, edges: Array, faces: Array) -> Value:
    """Cut the outline wherever sets cross, and hand each edge to the faces below and above it.

    Gives the count of faces, or −1 for lack of room.
    """
    sets, length, xs = int(outline[SET_COUNT]), int(outline[ROW_LENGTH]), outline[OUTLINE_HEADER:]
    present, cuts = allocate(sets, INTEGERS), allocate((sets * sets >> 1) + 2)
    left, right = allocate(sets), allocate(sets)
    face_count = edge_count = 0
    for node in range(int(outline[NODE_COUNT]) - 1):
        if face_count < 0:
            break
        depth, cut_count, cuts[0], cuts[1] = 0, 2, 0.0, 1.0
        for s in range(sets):
            left[s], right[s] = xs[(s + 1) * length + node], xs[(s + 1) * length + node + 1]
            if left[s] + right[s] > 0:
                for other in range(depth):
                    before, after = left[s] - left[present[other]], right[s] - right[present[other]]
                    if crosses(before, after):
                        cuts[cut_count] = before / (before - after)
                        cut_count += 1
                present[depth] = s
                depth += 1
        for c in range(sort(cuts, cut_count) - 1):
            t0, t1 = cuts[c], cuts[c + 1]
            _rank(present, depth, left, right, (t0 + t1) / 2)
            if edge_count + 2 * depth > len(edges) or face_count + depth > len(faces):
                face_count = -1
                break
            above, group = -1, 0
            for rank in range(depth):
                s = present[rank]
                group += _scrambled(s)
                below = face_count - 1
                while below >= 0 and faces[below, _HASH] != group:
                    below -= 1
                if below < 0:
                    below, face_count = face_count, face_count + 1
                    faces[below, _HASH], faces[below, _PARENT], faces[below, _SET] = group, above, s
                    faces[below, _LAST] = -1
                for face, side in ((below, 1.0), (above, -1.0)):
                    if face >= 0:
                        e, edge_count = edge_count, edge_count + 1
                        edges[e, _X0], edges[e, _X1] = (
                            _along(xs[node], xs[node + 1], t0),
                            _along(xs[node], xs[node + 1], t1),
                        )
                        edges[e, _Y0], edges[e, _Y1] = _along(left[s], right[s], t0), _along(left[s], right[s], t1)
                        edges[e, _SIDE], edges[e, _PREVIOUS] = side, faces[face, _LAST]
                        faces[face, _LAST] = e
                above = below
    release(present, cuts, left, right)
    return face_count


@branching
def _along(start: Value, end: Value, t: Value) -> Value:
    """Exact at both ends, and for equal ends."""
    return end if t == 1 else start + t * (end - start)


def _scrambled(position: Value) -> Value:
    """Sums of these tell groups of sets apart."""
    bits = (position + 1) * 0x2545F4914F6CDD1D
    bits = (bits ^ (bits >> 31)) * 0x5851F42D4C957F2D
    return bits ^ (bits >> 29)


@branching
def _rank(present: Pointer, depth: Value, left: Pointer, right: Pointer, t: Value) -> None:
    """Order the sets from the highest down, at the share `t` of the way across."""
    for k in range(1, depth):
        s, position = present[k], k
        height = _along(left[s], right[s], t)
        while position > 0 and _along(left[present[position - 1]], right[present[position - 1]], t) < height:
            present[position] = present[position - 1]
            position -= 1
        present[position] = s


@branching
def _slice(edges: Array, last: Value, heights: Pointer, terms: Array) -> Value:
    """Cut a face at the height of each corner. By Green's theorem its width is Σ ±x over the edges there."""
    count, e = 0, last
    while e >= 0:
        heights[count], heights[count + 1] = edges[e, _Y0], edges[e, _Y1]
        count, e = count + 2, int(edges[e, _PREVIOUS])
    count = sort(heights, count) - 1
    for p in range(count):
        for term in range(PIECE):
            terms[p, term] = 0.0
        terms[p, HEIGHT] = heights[p + 1] - heights[p]
    e = last
    while e >= 0:
        x0, y0, y1 = edges[e, _X0], edges[e, _Y0], edges[e, _Y1]
        sign = edges[e, _SIDE] if y1 < y0 else -edges[e, _SIDE]
        # Far out on a Gaussian's tail the slope would overflow; such an edge is as good as upright.
        slope = (edges[e, _X1] - x0) / (y1 - y0) if abs(y1 - y0) > 1e-100 else 0.0
        p, span = 0, count + 1
        while span > 1:
            half = span >> 1
            p += half * (heights[p + half] <= minimum(y0, y1))
            span -= half
        while heights[p] < maximum(y0, y1):
            x = x0 + (heights[p] - y0) * slope
            terms[p, AREA_1] += sign * x
            terms[p, AREA_2] += sign * slope / 2
            terms[p, MOMENT_1] += sign * x * x / 2
            terms[p, MOMENT_2] += sign * x * slope / 2
            terms[p, MOMENT_3] += sign * slope * slope / 6
            p += 1
        e = int(edges[e, _PREVIOUS])
    return count


@branching
def _merge(heights: Pointer, terms: Array, count: Value) -> Value:
    """Join pieces that continue each other, and drop the slivers that rounding leaves at a crossing."""
    kept = 0
    for p in range(count):
        if terms[p, HEIGHT] < 1e-14 * heights[p]:
            continue
        continues = kept > 0
        for share in (0.0, 0.5, 1.0):
            if continues:
                t = share * terms[p, HEIGHT]
                width, turning = _rates(terms, p, t)
                old_width, old_turning = _rates(terms, kept - 1, heights[p] - heights[kept - 1] + t)
                continues = abs(width - old_width) + abs(turning - old_turning) <= 1e-12 * abs(width) + 2e-15
        if continues:
            terms[kept - 1, HEIGHT] = heights[p + 1] - heights[kept - 1]
            continue
        heights[kept] = heights[p]
        for term in range(PIECE):
            terms[kept, term] = terms[p, term]
        kept += 1
    return kept


def _rates(terms: Array, p: Value, t: Value) -> tuple[Value, Value]:
    """How fast area and moment grow with the level."""
    width = terms[p, AREA_1] + 2 * t * terms[p, AREA_2]
    return width, terms[p, MOMENT_1] + t * (2 * terms[p, MOMENT_2] + 3 * t * terms[p, MOMENT_3])
