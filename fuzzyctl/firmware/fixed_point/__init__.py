"""The integer program: typed expressions with ranges, printed as C and interpreted by the twin."""

from fuzzyctl.firmware.fixed_point.program import Body, Call, Function, Program, parameter, tables_in
from fuzzyctl.firmware.fixed_point.values import (
    Constant,
    Operand,
    Slot,
    Table,
    Value,
    absolute,
    all_of,
    any_of,
    clamp,
    known,
    maximum,
    minimum,
    select,
    total,
)

__all__ = [
    "Body",
    "Call",
    "Constant",
    "Function",
    "Operand",
    "Program",
    "Slot",
    "Table",
    "Value",
    "absolute",
    "all_of",
    "any_of",
    "clamp",
    "known",
    "maximum",
    "minimum",
    "parameter",
    "select",
    "tables_in",
    "total",
]
