"""Compacting a rule table: rows with the same conclusion that cover all of an input's sets become one row with "any".

This keeps the table as it reads with crisp sets, but not always the surface. The degree of "any" is 1, while the
greatest of the sets' degrees dips between their peaks.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace

from fuzzyctl.analysis.geometry.conditions import table_row
from fuzzyctl.analysis.simplifying.edits import RuleEdit
from fuzzyctl.model import And, FuzzySystem, Is

SetsByInput = dict[str, str]
"""The set of each input; an input left out is "any"."""

_MOST_STEPS = 100_000
"""A row is not widened if it takes more steps than this to prove that the wider row is covered."""


def compactions(system: FuzzySystem, *, overlap: bool) -> list[RuleEdit]:
    """Find the merges that compact a system's table.

    Args:
        system: The fuzzy system.
        overlap: Whether a row may be part of several merged rows, which gives the fewest rules. Without overlap, the
            result is exact for product AND, summed rules, and sets that add up to 1.
    """
    labels = {variable.name: list(variable.index) for variable in system.inputs}
    groups: defaultdict[Hashable, dict[int, SetsByInput]] = defaultdict(dict)
    based_rules = ((number, rule) for number, base in enumerate(system.rule_bases) for rule in base.rules)
    for index, (base, rule) in enumerate(based_rules):
        row = table_row(rule.condition)
        if row is not None and row.keys() <= labels.keys():
            groups[base, frozenset(rule.conclusions), rule.weight][index] = row
    edits = []
    for group in groups.values():
        indices = list(group)
        for row, members in _compacted(list(group.values()), labels, overlap):
            removed = tuple(indices[member] for member in _bits(members))
            if row is None:
                edits.append(RuleEdit(removed))
            elif len(removed) > 1:
                parts = tuple(Is(name, label) for name, label in row.items())
                condition = parts[0] if len(parts) == 1 else And(parts)
                edits.append(RuleEdit(removed, replace(system.rules[removed[0]], condition=condition)))
    return edits


def _compacted(
    rows: list[SetsByInput], labels: Mapping[str, Sequence[str]], overlap: bool
) -> Iterator[tuple[SetsByInput | None, int]]:
    """Each widened row, with the mask of the original rows inside it. The row is None if the others cover it."""
    table = _Table(rows, labels)
    left, widened = table.everything, []
    for index in sorted(range(len(rows)), key=lambda index: len(rows[index])):
        if not left >> index & 1:
            continue
        row = rows[index]
        for name in list(row):
            wider = {other: label for other, label in row.items() if other != name}
            among = table.everything if overlap else left & table.inside(wider)
            if len(labels[name]) > 1 and table.covers(wider, among):
                row = wider
        members = table.inside(row) & (table.everything if overlap else left)
        widened.append((row, members))
        left &= ~members
    result = _Table([row for row, _ in widened], labels)
    kept = result.everything
    for index in sorted(range(len(widened)), key=lambda index: widened[index][1].bit_count()):
        row, members = widened[index]
        needless = overlap and result.covers(row, kept ^ 1 << index)
        kept ^= needless << index
        yield None if needless else row, members


def _bits(mask: int) -> Iterator[int]:
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


class _Table:
    """Rows as bit masks, so that a question about all of them is a few integer operations."""

    def __init__(self, rows: Sequence[SetsByInput], labels: Mapping[str, Sequence[str]]) -> None:
        self.labels = labels
        self.everything = (1 << len(rows)) - 1
        self.naming: defaultdict[tuple[str, str], int] = defaultdict(int)
        self.any = dict.fromkeys(labels, self.everything)
        for index, row in enumerate(rows):
            for name, label in row.items():
                self.naming[name, label] |= 1 << index
                self.any[name] ^= 1 << index

    def inside(self, row: SetsByInput) -> int:
        """The rows that are special cases of this one."""
        mask = self.everything
        for cell in row.items():
            mask &= self.naming[cell]
        return mask

    def covers(self, row: SetsByInput, among: int) -> bool:
        """Whether every cell of `row` lies in one of the rows in the mask `among`. A cell with no rule lies in none."""
        for name, label in row.items():
            among &= self.naming[name, label] | self.any[name]
        pending = [(among, [name for name in self.labels if name not in row])]
        for _ in range(_MOST_STEPS):
            if not pending:
                return True
            alive, free = pending.pop()
            unconditional = alive
            for name in free:
                unconditional &= self.any[name]
            if unconditional:
                continue
            if not alive:
                return False
            name, *free = [name for name in free if alive & self.any[name] != alive]
            for label in self.labels[name]:
                if not (fitting := alive & (self.naming[name, label] | self.any[name])):
                    return False
                pending.append((fitting, free))
        return False
