"""Editing the text of one TOML value, so that what does not change keeps its spelling, spacing and comments."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.exceptions import InvalidStringError
from tomlkit.items import InlineTable

from fuzzyctl.formats.toml.layout import Items, inline_table, value_text

_GAP = re.compile(r"(?:[\s,]|#[^\n]*)*")
"""What may stand between the items of a list."""


def same(old: Any, new: Any) -> bool:
    """Whether two values are equal, with their tables' keys in the same order."""
    if old != new:
        return False
    if isinstance(old, dict):
        return list(old) == list(new) and all(map(same, old.values(), new.values()))
    return not isinstance(old, list) or all(map(same, old, new))


def origins(old: Sequence[Any], new: Sequence[Any]) -> Sequence[int | None]:
    """For each new item, the position of the old item that it takes the place of, or None."""
    if isinstance(new, Items) and new.origins is not None:
        return new.origins
    if len(old) == len(new):
        return range(len(new))
    positions: dict[str, list[int]] = {}
    for position, item in reversed(list(enumerate(old))):
        positions.setdefault(value_text(item), []).append(position)
    return [found.pop() if (found := positions.get(value_text(item))) else None for item in new]


def edited_value(text: str, old: Any, new: Any) -> str:
    """The text of the value `old`, changed as little as possible so that it states `new`."""
    if same(old, new):
        return text
    if isinstance(old, str) and isinstance(new, str):
        return _in_same_quotes(text, new)
    if not (isinstance(old, dict | list) and isinstance(new, dict if isinstance(old, dict) else list)):
        return value_text(new)
    if "#" not in text and not isinstance(new, Items) and text == value_text(old):
        # There is no spelling of the user's to keep, and this is many times quicker.
        return value_text(new)
    parsed: Any = tomlkit.value(text)
    if isinstance(old, dict) and isinstance(new, dict):
        return _edited_table(parsed, old, new)
    return _edited_list(text, [_item_text(item) for item in parsed], list(old), new)


def _item_text(item: Any) -> str:
    # A dotted key in an inline table makes a table that has no text of its own.
    if isinstance(item, dict) and not isinstance(item, InlineTable):
        return inline_table({key: _item_text(inner) for key, inner in item.items()})
    return str(tomlkit.item(item).as_string())


def _in_same_quotes(text: str, new: str) -> str:
    multiline = text[:3] in ("'''", '"""')
    if multiline or text[0] == "'":
        with suppress(InvalidStringError):
            body = new.lstrip("\n") if multiline else new
            quoted = tomlkit.string(body, literal=text[0] == "'", multiline=multiline).as_string()
            # A newline straight after the opening quotes is not part of the text.
            has_newline = multiline and (text[3] == "\n" or body != new)
            return f"{quoted[:3]}\n{new.removesuffix(body)}{quoted[3:]}" if has_newline else quoted
    return value_text(new)


def _edited_table(table: InlineTable, old: dict[str, Any], new: dict[str, Any]) -> str:
    texts = {key: _item_text(table[key]) for key in old}
    edited = {
        key: edited_value(texts[key], old[key], value) if key in old else value_text(value)
        for key, value in new.items()
    }
    if list(old) != list(new):
        return inline_table(edited)
    for key in old:
        if edited[key] != texts[key]:
            table[key] = tomlkit.value(edited[key])
    return table.as_string()


def _edited_list(text: str, item_texts: list[str], old: list[Any], new: Any) -> str:
    """The list is joined from its parts, since tomlkit takes as long as the whole list to add or remove one item."""
    gaps, offset = [], 1
    for item in (*item_texts, "]"):
        gap = _GAP.match(text, offset)
        assert gap
        gaps.append(gap[0])
        offset = gap.end() + len(item)
    sources = list(origins(old, new))
    added = new.comments if isinstance(new, Items) else {}
    items = [
        value_text(item) if source is None else edited_value(item_texts[source], old[source], item)
        for item, source in zip(new, sources, strict=True)
    ]
    if sources == list(range(len(old))) and not added:
        return "[" + "".join(map(str.__add__, gaps, [*items, "]"]))
    if "\n" not in "".join(gaps) and (not isinstance(new, Items) or (len(items) <= len(old) and not added)):
        return f"[{', '.join(items)}]"
    # A gap's first line belongs to the item before it, and its other lines to the item after it.
    lines = [gap.split("\n") for gap in gaps]
    endings = [re.sub(r"^[^#]*?( *#.*)?$", r"\1", gap[0]) for gap in lines]
    above = [[line for line in gap[1:-1] if line.strip() != ","] for gap in lines]
    indent = lines[0][-1] if old and len(lines[0]) > 1 else "    "
    result = ["[" + endings[0]]
    for position, (item, source) in enumerate(zip(items, sources, strict=True)):
        result += [indent + comment for comment in added.get(position, ())]
        result += [f"{indent}{item},"] if source is None else [*above[source], f"{indent}{item},{endings[source + 1]}"]
    return "\n".join([*result, *above[-1], (lines[-1][-1] if len(lines[-1]) > 1 else "") + "]"])
