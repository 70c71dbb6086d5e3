"""Files to and from the model: native TOML, .fis, .fcl, .fll and data tables."""

from importlib import import_module
from typing import TYPE_CHECKING

from fuzzyctl.formats.builtin import builtin_controllers, builtin_scenarios
from fuzzyctl.formats.controller_files import (
    ControllerLike,
    controller_format,
    controller_path,
    controller_text,
    load,
    open_controller,
    save,
)
from fuzzyctl.formats.foreign.tools import ConversionWarning
from fuzzyctl.formats.tables.chunks import Chunks
from fuzzyctl.formats.tables.columns import Column, Floats, is_time_name, words_of
from fuzzyctl.formats.tables.gaps import NumbersWithGaps, SkippedLines
from fuzzyctl.formats.tables.in_memory import MemoryTable, split_columns
from fuzzyctl.formats.tables.table import Table, read_table
from fuzzyctl.formats.tables.writing import csv_text, write_table
from fuzzyctl.formats.text import read_text

if TYPE_CHECKING:
    from fuzzyctl.formats.document import Document, OneOrMore, Section, plain_key
    from fuzzyctl.formats.native.reader import read_system

AnyTable = Table | MemoryTable

__all__ = [
    "AnyTable",
    "Chunks",
    "Column",
    "ControllerLike",
    "ConversionWarning",
    "Document",
    "Floats",
    "MemoryTable",
    "NumbersWithGaps",
    "OneOrMore",
    "Section",
    "SkippedLines",
    "Table",
    "builtin_controllers",
    "builtin_scenarios",
    "controller_format",
    "controller_path",
    "controller_text",
    "csv_text",
    "is_time_name",
    "load",
    "open_controller",
    "plain_key",
    "read_system",
    "read_table",
    "read_text",
    "save",
    "split_columns",
    "words_of",
    "write_table",
]

# These need pydantic, which would slow a command that reads only tables or other tools' files.
_IMPORTED_ON_USE = dict.fromkeys(("Document", "OneOrMore", "Section", "plain_key"), "document")
_IMPORTED_ON_USE["read_system"] = "native.reader"

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _IMPORTED_ON_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_IMPORTED_ON_USE[name]}"), name)
