"""TOML files checked against a pydantic schema, so that every mistake gets its file, line and fix."""

import re
import tomllib
import unicodedata
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from fuzzyctl.errors import FuzzyctlError, suggest
from fuzzyctl.files import PathLike
from fuzzyctl.formats.text import read_text
from fuzzyctl.formats.toml.scanner import key_lines
from fuzzyctl.model import MAX_DEPTH, Address

T = TypeVar("T")
Schema = TypeVar("Schema", bound=BaseModel)

OneOrMore = Annotated[list[T], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]
"""A list, whose brackets may be left off a single item."""

# The time and memory that tomllib takes grow with the square of a dotted key's length.
_DEEP_KEY = re.compile(
    rf"""^[ \t\[]*+(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{MAX_DEPTH}}}""", re.MULTILINE
)

_KINDS = {
    "float": "a number",
    "finite": "a finite number",
    "int": "a whole number",
    "bool": "true or false",
    "string": "text in quotes",
    "list": "a list in [ ]",
    "tuple": "a list in [ ]",
    "dict": "a table",
    "model": "a table",
}


def plain_key(key: object) -> str:
    """A key in the one spelling in which keys are compared, since they may be typed in any case and with - for _.

    Args:
        key: A key as it stands in a file.
    """
    return str(key).lower().replace("-", "_")


class Section(BaseModel):
    """A table of a file. An unknown key is refused with the nearest known one.

    A validator may raise `FuzzyctlError`; its `address` counts from the table or key being validated.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, arbitrary_types_allowed=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        if not isinstance(table, dict) or cls.model_config.get("extra") != "forbid":
            return table
        names = [field.alias or name for name, field in cls.model_fields.items()]
        known, checked = {plain_key(name): name for name in names}, {}
        for key, value in table.items():
            name = key if key in names else known.get(plain_key(key))
            if name is None:
                raise FuzzyctlError(f"'{key}' is not a key of this table", suggest(key, names), address=(key,))
            if name in checked:
                raise FuzzyctlError(f"'{name}' is given twice", "Remove one.", address=(key,))
            checked[name] = value
        return checked


class Document:
    """A parsed TOML file, which can tell on which line each of its keys stands. `data` is its top table.

    Args:
        path: The file.
        text: Its text, if that has been read already.
    """

    def __init__(self, path: PathLike, text: str | None = None) -> None:
        self.path = path
        self.text = read_text(path) if text is None else text
        self.data = self._parse()

    def _parse(self) -> dict[str, Any]:
        if deep := _DEEP_KEY.search(self.text):
            line = self.text.count("\n", 0, deep.start()) + 1
            raise FuzzyctlError(f"a key has more than {MAX_DEPTH} parts", "Shorten it.", file=self.path, line=line)
        try:
            return tomllib.loads(self.text)
        except RecursionError:
            raise FuzzyctlError("the file nests too deeply", "Remove brackets.", file=self.path) from None
        except ValueError as error:
            reason, _, where = str(error).partition(" (at ")
            found = re.match(r"line (\d+)", where)
            line = int(found[1]) if found else self.text.rstrip().count("\n") + 1
            fix = "Check that text is in quotes, decimals have a point, brackets close and no key repeats."
            if pasted := re.search("[\xa0‘’“”−]", self.text.split("\n")[line - 1]):
                fix = f"Retype the {unicodedata.name(pasted[0]).lower()} as a plain character."
            cause = f"this is not valid TOML ({reason[:1].lower()}{reason[1:200]})"
            raise FuzzyctlError(cause, fix, file=self.path, line=line) from None

    def validate(self, schema: type[Schema], *address: str | int) -> Schema:
        """Check a table against a schema, and return it as an instance of that schema.

        Args:
            schema: The pydantic model that describes the table.
            *address: The keys and positions that lead to the table. Without any, it is the whole file.
        """
        try:
            return schema.model_validate(self._follow(address)[1])
        except ValidationError as errors:
            details = errors.errors()[0]
            error = _plain_error(details)
            raise error.at(self.path, self.line(*address, *details["loc"], *error.address) or 1) from None

    @contextmanager
    def at(self, *address: str | int, renamed: Mapping[Any, str] | None = None) -> Iterator[None]:
        """Add this file and a line to any `FuzzyctlError` that is raised inside the `with` statement.

        Args:
            *address: The keys and positions of the table that is being read. The error's own address continues them.
            renamed: The file's key for each field of the model that has another name there.
        """
        try:
            yield
        except FuzzyctlError as error:
            if error.file is None:
                error.at(self.path, self.line(*address, *((renamed or {}).get(key, key) for key in error.address)))
            raise

    def is_list(self, *address: str | int) -> bool:
        """Whether a value is a list.

        Args:
            *address: The keys and positions that lead to the value.
        """
        return isinstance(self._follow(address)[1], list)

    def line(self, *address: str | int) -> int | None:
        """The line on which a key or an item stands.

        Args:
            *address: The keys and positions that lead to it. A number also picks a table's key by its position.
                A step that the file lacks is skipped.
        """
        return key_lines(self.text).get(self._follow(address)[0])

    def _follow(self, address: Address) -> tuple[Address, Any]:
        path: Address = ()
        value: Any = self.data
        for step in address:
            key = _key(value, step)
            if key is not None:
                path, value = (*path, key), value[key]
        return path, value


def _key(value: Any, step: str | int) -> str | int | None:
    if isinstance(step, int):
        keys = list(value) if isinstance(value, dict) else range(len(value) if isinstance(value, list) else 0)
        return keys[step] if step < len(keys) else None
    if not isinstance(value, dict):
        return None
    return step if step in value else next((key for key in value if plain_key(key) == plain_key(step)), None)


def _plain_error(details: ErrorDetails) -> FuzzyctlError:
    """One of pydantic's errors as a cause and a fix in plain words."""
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, FuzzyctlError):
        return cause
    # Pydantic adds the name of each member of a union that it tries.
    keys = [step for step in details["loc"] if isinstance(step, str) and not re.search(r"\[|^(float|int|str)$", step)]
    key = keys[-1] if keys else "the file"
    if details["type"] == "missing":
        return FuzzyctlError(f"'{key}' is missing", "Add it.")
    if details["type"] == "literal_error":
        choices = re.findall(r"[^'\s,]+", details["ctx"]["expected"].replace(" or ", " "))
        fix = suggest(str(details["input"]), choices)
    elif kind := _KINDS.get(details["type"].split("_")[0]):
        fix = f"Give {kind}." if details["type"] != "string_too_short" else "Give some text."
    else:
        fix = details["msg"].replace("Input should be", "Make it").removeprefix("Value error, ") + "."
    return FuzzyctlError(f"'{key}' cannot be {repr(details['input'])[:60]}", fix)
