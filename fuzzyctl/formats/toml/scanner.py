"""Where each key and statement of a valid TOML text stands, which neither tomllib nor tomlkit reports."""

import re
import tomllib
from collections import deque
from typing import NamedTuple

from fuzzyctl.model import Address

_TOKEN = re.compile(
    r"""\#[^\n]*
      | "{3}(?:\\.|[^\\])*?"{3,5} | '{3}.*?'{3,5} | "(?:\\.|[^"\\])*+" | '[^']*+'
      | [\[\]{},=\n] | [^\s\[\]{},="'\#]+""",
    re.VERBOSE | re.DOTALL,
)
_BARE_KEY = re.compile(r"[\w.-]+", re.ASCII)


class TomlStatement(NamedTuple):
    """A `[header]` or a `key = value`. Its four texts, joined, are its share of the file."""

    #: The path of the header's table or of the key's value, from the top of the file.
    path: Address
    #: The path of the table that the last header opened.
    table: Address
    #: The comments and blank lines since the previous statement.
    above: str
    #: The whole header, or the indent, the key and the equals sign.
    opening: str
    #: The value. It is empty for a header.
    value: str
    #: The rest of the last line, with any comment and the newline.
    ending: str

    @property
    def text(self) -> str:
        return self.above + self.opening + self.value + self.ending


class _Token(NamedTuple):
    text: str
    line: int
    start: int


def key_lines(text: str) -> dict[Address, int]:
    """The line of every table, key and array item, by its path from the top."""
    return _Scanner(text).lines


def statements(text: str) -> tuple[list[TomlStatement], str]:
    """The statements of a text, and the comments and blank lines after the last one."""
    scanner = _Scanner(text)
    return scanner.statements, scanner.text[scanner.consumed :]


def comments_in(text: str) -> list[str]:
    """The comments in a piece of TOML text, such as a list. A # inside a string starts no comment."""
    return [token for token in _TOKEN.findall(text) if token[0] == "#"]


class _Scanner:
    def __init__(self, text: str) -> None:
        self.text = text if text.endswith("\n") else text + "\n"
        self.lines: dict[Address, int] = {}
        self.statements: list[TomlStatement] = []
        self.tokens: deque[_Token] = deque()
        #: The position of the last table in each array of tables.
        self.arrays: dict[Address, int] = {}
        #: The offsets at which the last token taken and the last statement end.
        self.end = self.consumed = 0
        line = 1
        for found in _TOKEN.finditer(self.text):
            if found[0][0] != "#":
                self.tokens.append(_Token(found[0], line, found.start()))
            line += found[0].count("\n")
        self.document()

    def next(self) -> str:
        token = self.tokens.popleft()
        self.end = token.start + len(token.text)
        return token.text

    def take(self, *symbols: str) -> bool:
        return bool(self.tokens and self.tokens[0].text in symbols and self.next())

    def document(self) -> None:
        table: Address = ()
        while self.tokens:
            if self.take("\n"):
                continue
            start = self.text.rfind("\n", 0, self.tokens[0].start) + 1
            if self.take("["):
                table = path = self.header()
                value_start = self.end
            else:
                path = self.key(table, "=")
                value_start = self.tokens[0].start
                self.value(path)
            cuts = self.consumed, start, value_start, self.end, self.tokens[0].start + 1
            self.statements.append(TomlStatement(path, table, *(self.text[cuts[k] : cuts[k + 1]] for k in range(4))))
            self.consumed = cuts[-1]

    def header(self) -> Address:
        line, is_array = self.tokens[0].line, self.take("[")
        path = self.key((), "]")
        if is_array:
            self.take("]")
            self.arrays[path] = self.arrays.get(path, -1) + 1
            path = (*path, self.arrays[path])
        self.lines[path] = line
        return path

    def key(self, path: Address, closer: str) -> Address:
        line, words = self.tokens[0].line, ""
        while not self.take(closer):
            words += self.next()
        for name in _key_parts(words):
            path = (*path, self.arrays[path], name) if path in self.arrays else (*path, name)
            self.lines.setdefault(path, line)
        return path

    def value(self, path: Address) -> None:
        # A multi-line string's text begins on the line after its opening quotes.
        token = self.tokens[0]
        self.lines[path] = token.line + (token.text[:4] in ('"""\n', "'''\n"))
        if self.take("["):
            position = 0
            while not self.take("]"):
                if not self.take(",", "\n"):
                    self.value((*path, position))
                    position += 1
        elif self.take("{"):
            while not self.take("}"):
                if not self.take(",", "\n"):
                    self.value(self.key(path, "="))
        else:
            while self.tokens[0].text not in (",", "]", "}", "\n"):
                self.next()


def _key_parts(key: str) -> list[str]:
    """The names in a dotted key, without their quotes."""
    if _BARE_KEY.fullmatch(key):
        return key.split(".")
    parts, nested = [], tomllib.loads(f"{key} = 0")
    while nested:
        ((name, nested),) = nested.items()
        parts.append(name)
    return parts
