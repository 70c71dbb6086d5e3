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
from fuzzyctl.formats.tables.table import Table, read_table, write_table
from fuzzyctl.formats.text import read_text

__all__ = [
    "ControllerLike",
    "ConversionWarning",
    "Table",
    "builtin_controllers",
    "builtin_scenarios",
    "controller_format",
    "controller_path",
    "load",
    "open_controller",
    "read_table",
    "read_text",
    "save",
    "write_table",
]
