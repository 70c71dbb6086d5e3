"""New rules in the grids and sentences that a file has, with the comments on the rules that remain.

A rule remains if a new rule has its condition, and a row of a grid remains if one of its rules does.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from fuzzyctl.display import aligned
from fuzzyctl.formats.native.grids import NO_RULE
from fuzzyctl.formats.native.writer import RuleBaseTable, leading_grids
from fuzzyctl.formats.toml.layout import Items, MultilineText
from fuzzyctl.model import And, Conclusion, Condition, Is, Rule, parse_rule, sentence


def revised_rules(grid: Any, sentences: Any, old: RuleBaseTable, new: RuleBaseTable) -> tuple[Any, Any]:
    """The new values of `grid` and `sentences`, from those in the file. None stands for a key that is absent."""
    if old.rules == new.rules and (old.outputs == new.outputs or not isinstance(grid, str)):
        return grid, sentences
    grids = {old.outputs[0]: grid} if isinstance(grid, str) else grid or {}
    old_grids = {output: _Grid(text) for output, text in grids.items()}
    new_grids, count = _revised_grids(old_grids, new.rules) if old_grids or not old.rules else ({}, 0)
    # A row that becomes sentences hands its comments to the first of them.
    moved = {
        _unordered(condition): comments
        for output, each in old_grids.items()
        for condition, comments in each.comments_by_condition(new_grids.get(output))
    }
    rest = new.rules[count:]
    if rest or sentences is not None or not new_grids:
        sentences = _revised_sentences([] if sentences is None else sentences, rest, moved)
    if isinstance(sentences, Items) and sentences and old_grids and not new_grids:
        sentences.replaces = "grid"
    texts = {output: MultilineText(each.text()) for output, each in new_grids.items()}
    is_unnamed = len(new.outputs) == 1 and not isinstance(grid, dict)
    return (texts[new.outputs[0]] if is_unnamed else texts) if texts else None, sentences


@dataclass
class _Line:
    """A line of a grid or of a text of sentences, with the comments and blank lines above it."""

    text: str
    above: list[str] = field(default_factory=list)
    #: The spaces and the comment at its end.
    ending: str = ""

    @property
    def comments(self) -> list[str]:
        return [line.strip() for line in (*self.above, self.ending) if line.strip()]


def _lines(text: str) -> tuple[list[_Line], list[str]]:
    """The lines that are neither blank nor comments, and the comments and blank lines after the last of them."""
    lines: list[_Line] = []
    above: list[str] = []
    for line in text.split("\n"):
        if line.partition("#")[0].strip():
            lines.append(_Line(line, above))
            above = []
        else:
            above.append(line)
    return lines, above


class _Grid:
    """A grid's text as words that can be changed. `rows` has the cells of each row, beside the row's labels."""

    def __init__(self, text: str) -> None:
        self.lines, self.tail = _lines(text)
        for line in self.lines:
            code = line.text.partition("#")[0].rstrip()
            line.text, line.ending = code, line.text[len(code) :]
        before, _, after = self.lines[0].text.partition("\\")
        self.row_inputs, (self.column_input, *self.columns) = before.split(), after.split()
        words, count = [line.text.split() for line in self.lines[1:]], len(self.row_inputs)
        self.rows = [(tuple(row[:count]), row[count:]) for row in words]
        self.realign = False

    def conditions(self, labels: Sequence[str]) -> list[Condition]:
        """The condition of each cell in the row with these labels."""
        row = [Is(name, label) for name, label in zip(self.row_inputs, labels, strict=True)]
        columns = [Is(self.column_input, label) for label in self.columns]
        return [And((*row, column)) if row else column for column in columns]

    def refilled(self, rules: Sequence[Rule], output: str) -> tuple["_Grid", int]:
        """A copy that holds as many of the first rules as follow the order of its cells, and their number."""
        grid, count = _Grid(self.text()), 0
        for labels, cells in grid.rows:
            for column, condition in enumerate(grid.conditions(labels)):
                term = rules[count].conclusions[0].term if count < len(rules) else NO_RULE
                is_label = term != NO_RULE and re.fullmatch(r"[^\s#'\"\\]+", term)
                fits = is_label and rules[count] == Rule(condition, (Conclusion(output, term),))
                cells[column] = term if fits else NO_RULE
                count += 1 if fits else 0
        grid.drop_emptied(self)
        return grid, count

    def drop_emptied(self, before: "_Grid") -> None:
        """Remove the rows and columns that had rules before and have none now."""

        def kept(old: Any, new: Any) -> list[int]:
            pairs = enumerate(zip(old, new, strict=True))
            return [k for k, (was, now) in pairs if set(now) != {NO_RULE} or set(was) == {NO_RULE}]

        old, new = ([cells for _, cells in grid.rows] for grid in (before, self))
        rows, columns = kept(old, new), kept(zip(*old, strict=True), zip(*new, strict=True))
        self.realign = len(columns) < len(self.columns)
        self.lines = [self.lines[0], *(self.lines[k + 1] for k in rows)]
        self.rows = [(self.rows[k][0], [new[k][column] for column in columns]) for k in rows]
        self.columns = [self.columns[column] for column in columns]

    def take_comments(self, other: "_Grid") -> None:
        """Copy another grid's comments to the header, and to the rows with the same labels."""
        theirs = dict(zip([None, *(labels for labels, _ in other.rows)], other.lines, strict=True))
        for labels, line in zip([None, *(labels for labels, _ in self.rows)], self.lines, strict=True):
            if labels in theirs:
                line.above, line.ending = theirs[labels].above, theirs[labels].ending
        self.tail = other.tail

    def comments_by_condition(self, successor: "_Grid | None") -> Iterator[tuple[Condition, list[list[str]]]]:
        """The condition of each cell, with those comments on its row and on the grid that the successor lacks."""
        kept = {labels for labels, _ in successor.rows} if successor else set()
        general = [] if successor else self.lines[0].comments + _Line("", self.tail).comments
        for (labels, _), line in zip(self.rows, self.lines[1:], strict=True):
            if labels not in kept and (comments := line.comments) + general:
                yield from ((condition, [general, comments]) for condition in self.conditions(labels))

    def text(self) -> str:
        """The grid with each word where it stood or, if a word no longer fits there, aligned again."""
        rows = [[*labels, *cells] for labels, cells in self.rows]
        texts = [
            self.lines[0].text,
            *(_in_place(line.text, row) for line, row in zip(self.lines[1:], rows, strict=True)),
        ]
        if self.realign or None in texts:
            corner = f"{' '.join(self.row_inputs[-1:])} \\ {self.column_input}".strip()
            rows = [row if self.row_inputs else ["", *row] for row in rows]
            indent = self.lines[0].text.removesuffix(self.lines[0].text.lstrip())
            texts = [
                indent + line for line in aligned([[*self.row_inputs[:-1], corner, *self.columns], *rows]).split("\n")
            ]
        parts = [
            part for line, text in zip(self.lines, texts, strict=True) for part in (*line.above, _ended(text, line))
        ]
        return "\n".join(parts + self.tail)


def _in_place(line: str, words: Sequence[str]) -> str | None:
    """The line with other words, each starting where the old one did, or None if they do not fit."""
    result = ""
    for found, word in zip(re.finditer(r"\s*(\S+)", line), words, strict=False):
        if result and len(result) >= found.start(1):
            return None
        gap = line[found.start() : found.start(1)]
        result = (result + gap if "\t" in gap else result.ljust(found.start(1))) + word
    return result


def _ended(text: str | None, line: _Line) -> str:
    """A line's new text with its comment, which keeps its column if it can."""
    assert text is not None
    if text == line.text or not line.ending.strip():
        return text + line.ending
    column = len(line.text) + line.ending.index("#")
    return f"{text} ".ljust(column) + line.ending.lstrip()


def _revised_grids(old: dict[str, _Grid], rules: tuple[Rule, ...]) -> tuple[dict[str, _Grid], int]:
    """The grids that hold the first rules, and the number of those rules. The file's own grids are preferred."""
    refilled, count = {}, 0
    for output, grid in old.items():
        revised, taken = grid.refilled(rules[count:], output)
        if taken:
            refilled[output], count = revised, count + taken
    texts, fresh_count = leading_grids(rules)
    before = sum(cell != NO_RULE for grid in old.values() for _, cells in grid.rows for cell in cells)
    # A grid that stops early, at a rule that it cannot hold, would be a stump above a long list of sentences.
    if count >= fresh_count and 2 * count >= min(before, len(rules)):
        return refilled, count
    fresh = {output: _Grid(text) for output, text in texts.items()}
    for output in fresh.keys() & old.keys():
        fresh[output].take_comments(old[output])
    return fresh, fresh_count


def _revised_sentences(written: Any, rules: Sequence[Rule], moved: dict[object, list[list[str]]]) -> Any:
    """The rules as a list or as one text, whichever the file has. A rule that is unchanged keeps its wording.

    `moved` has groups of comments from grids, by condition. Each group goes above the first rule that it concerns.
    """
    lines, tail = _lines(written) if isinstance(written, str) else ([_Line(text) for text in written], [])
    old = [parse_rule(line.text) for line in lines]
    origins = _origins(old, rules)
    texts = [
        lines[origin].text if origin is not None and old[origin] == rule else sentence(rule)
        for rule, origin in zip(rules, origins, strict=True)
    ]
    comments: dict[int, list[str]] = {}
    for position, rule in enumerate(rules):
        for group in moved.get(_unordered(rule.condition), ()) if moved else ():
            if group:
                comments[position] = comments.get(position, []) + group
                group.clear()
    if not isinstance(written, str):
        items = Items(texts, origins)
        items.comments = comments
        return items
    indent = lines[0].text.removesuffix(lines[0].text.lstrip()) if lines else ""
    result = []
    for position, (text, origin) in enumerate(zip(texts, origins, strict=True)):
        result += [indent + comment for comment in comments.get(position, ())]
        result += [] if origin is None else lines[origin].above
        result.append(text if origin is not None and text is lines[origin].text else indent + text)
    return "\n".join(result + tail)


def _unordered(condition: Condition) -> object:
    """A key that is equal for conditions which differ only in the order of an AND's operands."""
    return frozenset(condition.operands) if isinstance(condition, And) else condition


def _origins(old: Sequence[Rule], new: Sequence[Rule]) -> list[int | None]:
    """For each new rule, the position of the same old rule, or else of one with the same condition, or else None."""
    origins: list[int | None] = [None] * len(new)
    old_conditions, new_conditions = ([_unordered(rule.condition) for rule in rules] for rules in (old, new))
    for old_keys, new_keys in ((old, new), (old_conditions, new_conditions)):
        free: dict[object, list[int]] = {}
        for position in sorted(set(range(len(old))) - set(origins), reverse=True):
            free.setdefault(old_keys[position], []).append(position)
        for position, key in enumerate(new_keys):
            if origins[position] is None and (found := free.get(key)):
                origins[position] = found.pop()
    return origins
