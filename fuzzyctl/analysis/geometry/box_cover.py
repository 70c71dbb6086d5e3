"""An exact search for a part of the input space that no box covers.

The ends of the boxes cut each axis into cells, and each cell has a bit mask of the boxes that reach into it. The search
narrows each axis down to one cell and ANDs the masks; if no box is left, that cell is uncovered. It skips a cell if a
neighbouring cell is at least as likely to be uncovered, so a complete grid of rules costs about one step for each rule.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import and_, or_
from typing import NamedTuple

from fuzzyctl.analysis.geometry.intervals import Intervals, next_above, next_below
from fuzzyctl.analysis.geometry.regions import Region
from fuzzyctl.model import Range

MAX_STEPS = 2_000_000
"""The question is NP-hard in the number of inputs, so the search gives up after this many mask operations."""
MAX_MASK_BITS = 2**31
_FEW_CELLS = 8


class SearchLimitReached(Exception):
    """The search passed its limit on time or memory."""


class _CellRun(NamedTuple):
    """Neighbouring cells of one axis: a single cell, or a run that is divided into `parts`."""

    first: int
    #: Masks of the boxes that reach into any of the cells, and of those among them that do not hold all the cells.
    reaching: int
    partial: int = 0
    parts: Sequence["_CellRun"] = ()


def _cell_run(cells: Sequence[_CellRun]) -> _CellRun:
    """Arrange cells as a tree. A few are tried one by one. Many are halved, so that one box can settle a half."""
    if len(cells) == 1:
        return cells[0]
    half = len(cells) // 2
    parts = cells if len(cells) <= _FEW_CELLS else [_cell_run(cells[:half]), _cell_run(cells[half:])]
    reaching = reduce(or_, (part.reaching for part in parts))
    holding = reduce(and_, (part.reaching ^ part.partial for part in parts))
    return _CellRun(cells[0].first, reaching, reaching ^ holding, parts)


class _Axis:
    """The cells of one input, each with the mask of the boxes that reach into it."""

    def __init__(self, domain: Range, members: dict[Intervals, list[int]], count: int) -> None:
        if 2 * sum(map(len, members)) * count > MAX_MASK_BITS:
            raise SearchLimitReached
        toggles: defaultdict[float, int] = defaultdict(int, {domain[0]: 0})
        limiting = 0
        for intervals, boxes in members.items():
            mask = _mask(boxes)
            limiting |= mask
            for low, high in intervals:
                toggles[low] ^= mask
                toggles[next_above(high)] ^= mask
        self.starts = sorted(start for start in toggles if start <= domain[1])
        self.ends = [*map(next_below, self.starts[1:]), domain[1]]
        self.masks = []
        mask = ((1 << count) - 1) ^ limiting
        for start in self.starts:
            mask ^= toggles.pop(start)
            self.masks.append(mask)

    def cells(self) -> list[_CellRun]:
        return [_CellRun(cell, mask) for cell, mask in enumerate(self.masks)]

    def reaching(self, first: int, last: int) -> int:
        """The boxes that reach any of these cells."""
        return reduce(or_, self.masks[first : last + 1])


def _mask(indices: list[int]) -> int:
    octets = bytearray(indices[-1] // 8 + 1)
    for index in indices:
        octets[index // 8] |= 1 << index % 8
    return int.from_bytes(octets, "little")


def uncovered(cover: Region, ranges: Sequence[Range], within: Region | None = None) -> Iterator[list[Range]]:
    """Find boxes that a cover leaves out, each as large as possible, until they hold all that it leaves out.

    Args:
        cover: The boxes that cover.
        ranges: The range of each input.
        within: If given, only uncovered boxes that meet this region are found.

    Raises:
        SearchLimitReached: The question is too hard to answer exactly.
    """
    found: Region = []
    while (gap := _BoxSearch(cover, found, ranges, [{}] if within is None else within).run()) is not None:
        yield gap
        found.append({axis: (interval,) for axis, interval in enumerate(gap) if interval != ranges[axis]})


class _BoxSearch:
    """A depth-first search for one uncovered box outside those that were `found` before."""

    def __init__(self, cover: Region, found: Region, ranges: Sequence[Range], within: Region) -> None:
        boxes = [*cover, *found, *within]
        members: list[defaultdict[Intervals, list[int]]] = [defaultdict(list) for _ in ranges]
        for index, box in enumerate(boxes):
            for axis, intervals in box.items():
                members[axis][intervals].append(index)
        self.axes = [_Axis(domain, found, len(boxes)) for domain, found in zip(ranges, members, strict=True)]
        # A new gap must start outside those found before, but may grow into them.
        self.solid, self.covering = (1 << len(cover)) - 1, (1 << len(cover) + len(found)) - 1
        self.wanted = ((1 << len(boxes)) - 1) ^ self.covering
        self.roots = [_cell_run(self._undominated(axis.cells())) for axis in self.axes]

    def _undominated(self, cells: Sequence[_CellRun]) -> list[_CellRun]:
        """Leave out each cell that a neighbour dominates."""
        kept: list[_CellRun] = []
        for cell in cells:
            while kept and cell.reaching != kept[-1].reaching and self._dominates(cell, kept[-1]):
                kept.pop()
            if not kept or not self._dominates(kept[-1], cell):
                kept.append(cell)
        return kept

    def _dominates(self, cell: _CellRun, other: _CellRun) -> bool:
        """Whether `cell` has no covering box that `other` lacks, and every wanted box that `other` has."""
        return (cell.reaching ^ other.reaching) & (cell.reaching ^ self.wanted) == 0

    def run(self) -> list[Range] | None:
        steps = 0
        pending = [(reduce(and_, (root.reaching for root in self.roots)), self.roots)]
        while pending:
            alive, runs = pending.pop()
            once = twice = 0
            for run in runs:
                twice |= once & run.partial
                once |= run.partial
            covering = alive & self.covering
            # Either some box holds all of these runs, or no wanted box reaches them.
            if covering & once != covering or covering == alive:
                continue
            free = [axis for axis, run in enumerate(runs) if run.parts]
            if not free:
                return self._grown([run.first for run in runs])
            # A box that is partial on only one axis is settled by splitting that axis, so such axes go first.
            nearly = covering ^ (covering & twice) or covering
            axis = max(free, key=lambda axis: (runs[axis].partial & nearly).bit_count())
            parts = [part._replace(reaching=part.reaching & alive) for part in runs[axis].parts]
            steps += (len(parts) + len(runs)) * (1 + alive.bit_length() // 4096)
            if steps > MAX_STEPS:
                raise SearchLimitReached
            if not any(part.parts for part in parts):
                parts = self._undominated([part for part in parts if len(free) > 1 or not part.reaching & covering])
            parts.sort(key=lambda part: (part.reaching & covering).bit_count())
            pending += [(part.reaching, [*runs[:axis], part, *runs[axis + 1 :]]) for part in reversed(parts)]
        return None

    def _grown(self, cells: list[int]) -> list[Range]:
        """Widen an uncovered cell along each axis in turn, starting with the axes that it can span entirely."""
        extents = [(cell, cell) for cell in cells]
        reaching = [axis.reaching(*extent) for axis, extent in zip(self.axes, extents, strict=True)]
        for wholly in (True, False):
            for index, axis in enumerate(self.axes):
                blocking = reduce(and_, reaching[:index] + reaching[index + 1 :], self.solid)
                first, last = extents[index]
                while first > 0 and not axis.masks[first - 1] & blocking:
                    first -= 1
                while last < len(axis.masks) - 1 and not axis.masks[last + 1] & blocking:
                    last += 1
                if not wholly or (first, last) == (0, len(axis.masks) - 1):
                    extents[index], reaching[index] = (first, last), axis.reaching(first, last)
        return [(axis.starts[first], axis.ends[last]) for axis, (first, last) in zip(self.axes, extents, strict=True)]
