"""Editing a TOML text so that it states other data, and keeps its comments and layout.

The text is cut into statements, and tomlkit sees only the values that change. It is not given the whole file for two
reasons. It takes a minute to parse 4,000 dotted keys such as `sets.low`, and it counts the comment above a header as
part of the table before, so that removing a table would take the wrong comment with it.

A comment belongs to the statement on its line or, on a line of its own, to the statement directly below it. A comment
that is followed by a blank line belongs to no statement, and always stays.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Callable
from functools import reduce
from operator import getitem
from typing import Any

from fuzzyctl.formats.toml.layout import DottedTable, Items, has_headers, key_text, key_value_text, table_text
from fuzzyctl.formats.toml.scanner import comments_in, statements
from fuzzyctl.formats.toml.values import edited_value, origins, same
from fuzzyctl.model import Address


def edited_in_place(text: str, old: dict[str, Any], new: dict[str, Any]) -> str:
    """The text with only those statements changed, added or removed in which the new data differs from the old.

    No statement is moved. Where that would be needed, the result does not state `new`, so the caller must check it.

    Args:
        text: The earlier text.
        old: What the earlier text states.
        new: What the new text should state.
    """
    editor = _Editor(text)
    editor.update((), old, new)
    return editor.text()


def laid_out_again(text: str, data: dict[str, Any], moved: Callable[[Address], Address | None]) -> str:
    """`data` in a new layout, with the comments and spellings of the text on whatever it still holds.

    Args:
        text: The earlier text.
        data: What the new text states.
        moved: Gives the path in `data` for a path in the text, or None for one that is gone.
    """
    old_data, (old, tail) = tomllib.loads(text), statements(text)
    editor = _Editor(table_text((), data))
    header, old[0] = old[0].above, old[0]._replace(above="")
    for statement in old:
        path = moved(statement.path)
        if path is None or (value := _value_at(data, path)) is None:
            continue
        position = editor.first_statement(path)
        target = editor.statements[position]
        comments = statement.above.lstrip().splitlines()
        if target.path == path and target.value and statement.value:
            target = target._replace(value=edited_value(statement.value, _value_at(old_data, statement.path), value))
        else:
            comments += comments_in(statement.value)
        target = target._replace(above=target.above + "".join(f"{line}\n" for line in comments))
        if "#" in statement.ending and "#" in target.ending:
            target = target._replace(above=target.above + statement.ending.lstrip())
        elif "#" in statement.ending:
            target = target._replace(ending=statement.ending)
        editor.statements[position] = target
    return header + editor.text() + tail


def _value_at(data: dict[str, Any], path: Address) -> Any:
    try:
        return reduce(getitem, path, data)  # type: ignore[arg-type]
    except (KeyError, IndexError, TypeError):
        return None


def _split_comments(above: str) -> tuple[str, str]:
    """The text above a statement, as the part that belongs to no statement and the comments directly above it."""
    free = re.match(r"(?:.*\n)*[ \t]*\n|", above)
    assert free
    return free[0], above[free.end() :]


class _Editor:
    def __init__(self, text: str) -> None:
        self.statements, self.tail = statements(text)
        #: The positions of the statements at or below each path.
        self.below: defaultdict[Address, list[int]] = defaultdict(list)
        for position, statement in enumerate(self.statements):
            for length in range(len(statement.path) + 1):
                self.below[statement.path[:length]].append(position)
        self.removed: set[int] = set()
        #: New keys and new tables, by the position of the statement that they follow.
        self.new_keys: defaultdict[int, list[str]] = defaultdict(list)
        self.new_tables: defaultdict[int, list[str]] = defaultdict(list)

    def text(self) -> str:
        parts = []
        for position, statement in enumerate(self.statements):
            if position not in self.removed:
                parts.append(statement.text)
            elif "#" in (free := _split_comments(statement.above)[0]) or position == 0:
                parts.append(statement.above if position == 0 else free.rstrip() + "\n\n")
            parts += self.new_keys.get(position, []) + self.new_tables.get(position, [])
        return "".join(parts) + self.tail

    def first_statement(self, path: Address) -> int:
        """The position of the first statement at or below a path, or else of the one whose value holds it."""
        return next(self.below[path[:length]][0] for length in range(len(path), -1, -1) if path[:length] in self.below)

    def update(self, path: Address, old: Any, new: Any) -> None:
        if same(old, new):
            return
        position = self.below[path][0]
        if self.statements[position].path == path and self.statements[position].value:
            self.update_value(position, old, new)
        elif isinstance(old, dict) and isinstance(new, dict):
            self.update_table(path, old, new)
        elif isinstance(old, list) and isinstance(new, list):
            self.update_array_of_tables(path, old, new)

    def update_value(self, position: int, old: Any, new: Any) -> None:
        statement = self.statements[position]
        if not _gains_lines(old, new):
            self.statements[position] = statement._replace(value=edited_value(statement.value, old, new))
            return
        # One line becomes several, so its comments go above them.
        comments = "".join(f"{comment}\n" for comment in comments_in(statement.value + statement.ending))
        lines = key_value_text(statement.path[len(statement.table) :], new)
        self.statements[position] = statement._replace(opening=comments, value=lines, ending="")

    def update_table(self, path: Address, old: dict[str, Any], new: dict[str, Any]) -> None:
        for value in new.values():
            if isinstance(value, Items) and value.replaces in old:
                value.comments[0] = self.comments((*path, value.replaces)) + value.comments.get(0, [])
        previous = None
        for key, value in new.items():
            if key in old:
                self.update((*path, key), old[key], value)
                previous = key
            else:
                self.insert(path, key, value, previous)
        for key in old.keys() - new.keys():
            self.removed.update(self.below[(*path, key)])

    def update_array_of_tables(self, path: Address, old: list[Any], new: list[Any]) -> None:
        sources, after = origins(old, new), self.end_of_table(self.below[path][0] - 1)
        for item, source in zip(new, sources, strict=True):
            if source is None:
                self.new_tables[after].append(table_text(path, item, in_array=True))
            else:
                self.update((*path, source), old[source], item)
                after = self.below[(*path, source)][-1]
        for source in set(range(len(old))) - set(sources):
            self.removed.update(self.below[(*path, source)])

    def comments(self, path: Address) -> list[str]:
        """The comments that belong to the statements at or below a path."""
        found = [self.statements[position] for position in self.below[path]]
        texts = (_split_comments(statement.above)[1] + statement.ending for statement in found)
        return [line.strip() for text in texts for line in text.splitlines() if line.strip()]

    def insert(self, path: Address, key: str, value: Any, previous: str | None) -> None:
        """Add a key to a table, after the key `previous` or else first, and in the style of its neighbour."""
        after = self.below[(*path, previous)][-1] if previous is not None else self.below[path][0]
        neighbour = self.statements[after]
        if previous is None and neighbour.path != path:
            after -= 1
        table = neighbour.table
        if len(table) <= len(path) and not (has_headers(value) and not path):
            self.new_keys[after].append(key_value_text((*path, key)[len(table) :], value))
        elif isinstance(value, dict) or has_headers(value):
            self.new_tables[self.end_of_table(after)].append(table_text((*path, key), value))
        elif own := [k for k in self.below[path] if len(self.statements[k].table) <= len(path)]:
            table = self.statements[own[-1]].table
            self.new_keys[own[-1]].append(key_value_text((*path, key)[len(table) :], value))
        else:
            # Only subtables have stated this table so far, so it gets a header of its own before them.
            tables, header = self.new_tables[self.below[path][0] - 1], f"\n[{key_text(path)}]\n"
            tables += [] if header in tables else [header]
            tables.append(key_value_text((key,), value))

    def end_of_table(self, position: int) -> int:
        """The position of the last statement before the next header."""
        while position + 1 < len(self.statements) and self.statements[position + 1].value:
            position += 1
        return position


def _gains_lines(old: Any, new: Any) -> bool:
    """Whether a `DottedTable` takes the place of a value that was no table."""
    if not isinstance(new, dict):
        return False
    if not isinstance(old, dict):
        return isinstance(new, DottedTable)
    return any(_gains_lines(old[key], value) for key, value in new.items() if key in old)
