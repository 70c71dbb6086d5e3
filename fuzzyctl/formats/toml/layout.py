"""Data as new TOML text. The subclasses of dict, list and str below say how a value is to be laid out."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import tomlkit

from fuzzyctl.formats.text import number_text
from fuzzyctl.model import Address

WIDTH = 120
"""A list or table that makes a line longer than this gets a line for each item."""


class HeaderTable(dict[str, Any]):
    """A table that is written under a `[header]`. A list of them is written as `[[headers]]`."""


class DottedTable(dict[str, Any]):
    """A table that is written with a line for each key, as in `sets.low = …`."""


class MultilineText(str):
    """A text that is written as it is, on its own lines between ''' quotes."""


class Items(list[Any]):
    """A list that is written with a line for each item, and that may be a revision of a list in a file.

    Args:
        items: The items.
        origins: For each item, the position of the item in the file that it takes the place of, or None.
    """

    def __init__(self, items: Iterable[Any], origins: Sequence[int | None] | None = None) -> None:
        super().__init__(items)
        self.origins = origins
        #: Comments to put above items, by position.
        self.comments: dict[int, list[str]] = {}
        #: A key beside this list that it replaces. The comments on that key move into the list.
        self.replaces: str | None = None


def key_text(path: Address) -> str:
    """A dotted key, with quotes where they are needed. Positions in arrays of tables are not written."""
    return ".".join(tomlkit.key(name).as_string() for name in path if isinstance(name, str))


def value_text(value: Any) -> str:
    """A value on one line, unless it is a `MultilineText`."""
    if isinstance(value, MultilineText) and "'''" not in value:
        return f"'''\n{value}'''"
    if isinstance(value, bool | str):
        return tomlkit.item(value).as_string()
    if isinstance(value, dict):
        return inline_table({key: value_text(item) for key, item in value.items()})
    if isinstance(value, list):
        return f"[{', '.join(map(value_text, value))}]"
    return number_text(value)


def inline_table(texts: Mapping[str, str]) -> str:
    """An inline table, from the texts of its values."""
    return "{ " + ", ".join(f"{key_text((key,))} = {text}" for key, text in texts.items()) + " }" if texts else "{}"


def key_value_text(path: Address, value: Any) -> str:
    """The lines that give a value to a key. `path` starts from the table that the lines stand in."""
    if isinstance(value, Items) and value:
        lines = [f"{key_text(path)} = ["]
        for position, item in enumerate(value):
            lines += [f"    {line}" for line in (*value.comments.get(position, ()), f"{value_text(item)},")]
        return "\n".join([*lines, "]\n"])
    if isinstance(value, dict) and _needs_lines(value):
        return "".join(key_value_text((*path, key), item) for key, item in value.items())
    line = f"{key_text(path)} = {value_text(value)}\n"
    if len(line) > WIDTH + 1 and isinstance(value, dict) and len(value) > 1:
        return key_value_text(path, DottedTable(value))
    if len(line) > WIDTH + 1 and isinstance(value, list) and isinstance(value[0], dict | str):
        return key_value_text(path, Items(value))
    return line


def _needs_lines(value: Any) -> bool:
    if isinstance(value, dict):
        return bool(value) and (isinstance(value, DottedTable) or any(map(_needs_lines, value.values())))
    return isinstance(value, MultilineText | Items) and bool(value)


def has_headers(value: Any) -> bool:
    """Whether a value is a `HeaderTable` or a list of them."""
    return isinstance(value[0] if isinstance(value, list) and value else value, HeaderTable)


def table_text(path: Address, table: Any, *, in_array: bool = False) -> str:
    """A table under its header, or a list of tables under theirs. A blank line comes before each header."""
    if isinstance(table, list):
        return "".join(table_text(path, each, in_array=True) for each in table)
    own = "".join(key_value_text((key,), value) for key, value in table.items() if not has_headers(value))
    inner = "".join(table_text((*path, key), value) for key, value in table.items() if has_headers(value))
    if in_array:
        return f"\n[[{key_text(path)}]]\n{own}{inner}"
    return f"\n[{key_text(path)}]\n{own}{inner}" if path and (own or not inner) else own + inner
