"""Files to and from the model: native TOML, .fis, .fcl, .fll and data tables."""

from fuzzyctl.formats.builtin import builtin_controllers, builtin_scenarios
from fuzzyctl.formats.controller_files import (
    ControllerLike,
    controller_format,
    controller_path,
    load,
    open_controller,
    save,
)
from fuzzyctl.formats.foreign.tools import ConversionWarning
from fuzzyctl.formats.tables.columns import Column, Floats, is_time_name, words_of
from fuzzyctl.formats.tables.in_memory import MemoryTable, split_columns
from fuzzyctl.formats.tables.table import Table, read_table, write_table
from fuzzyctl.formats.text import read_text

AnyTable = Table | MemoryTable

__all__ = [
    "AnyTable",
    "Column",
    "ControllerLike",
    "ConversionWarning",
    "Floats",
    "MemoryTable",
    "Table",
    "builtin_controllers",
    "builtin_scenarios",
    "controller_format",
    "controller_path",
    "is_time_name",
    "load",
    "open_controller",
    "read_table",
    "read_text",
    "save",
    "split_columns",
    "words_of",
    "write_table",
]
