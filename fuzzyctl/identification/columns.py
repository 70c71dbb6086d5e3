"""Choosing the time, the input and the output among a table's columns."""

from collections.abc import Mapping

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats import AnyTable, Column, Table, is_time_name, words_of

_WORDS = {
    "input": "input in u pwm duty power heater heat voltage volts drive pump valve relay throttle mv op co",
    "output": "output out y temperature temp level speed rpm pressure flow position measured measurement pv",
}
"""The usual words in the name of a plant's input and of its output."""


def choose_columns(table: AnyTable, stated: Mapping[str, Column | None]) -> dict[str, int]:
    """The index from 0 of the column for each role.

    A column that is not stated is found by its name. Those that remain are taken in order, if none is left over.

    Args:
        table: The log.
        stated: For each role that needs a column, of "time", "input" and "output", the user's choice or None.
    """
    chosen = {role: table.position(column) for role, column in stated.items() if column is not None}
    if len(set(chosen.values())) < len(chosen):
        raise FuzzyctlError("a column is given twice", "Give the time, the input and the output a column each.")
    if len(chosen) < len(stated):
        table.check_header()

    def free() -> list[int]:
        positions = range(table.label_columns, len(table.names))
        return [k for k in positions if k not in chosen.values() and not table.names[k].startswith("Unnamed: ")]

    for role in stated:
        likely = [] if role in chosen else [k for k in free() if _role_by_name(table, k) == role]
        if len(likely) == 1:
            chosen[role] = likely[0]
    open_roles = [role for role in stated if role not in chosen]
    remaining = free()
    # A file without a header has only its order to go by.
    in_order = len(remaining) == len(open_roles) or (not table.has_header and isinstance(table, Table))
    for index, role in enumerate(open_roles):
        if not in_order or index >= len(remaining) or _role_by_name(table, remaining[index]) == "time":
            raise _no_column(table, role)
        chosen[role] = remaining[index]
    return {role: chosen[role] for role in stated}


def _role_by_name(table: AnyTable, position: int) -> str | None:
    name = table.names[position]
    if table.is_time(position + 1) or (table.has_header and is_time_name(name)):
        return "time"
    words = set(words_of(name)) if table.has_header else set()
    # The quantity decides before the device does: a heater's temperature is an output, and a PWM output an input.
    for role in ("output", "input"):
        if words & set(_WORDS[role].split()) - {"output", "out", "input", "in"}:
            return role
    return next((role for role in _WORDS if words & {role, role.removesuffix("put")}), None)


def _no_column(table: AnyTable, role: str) -> FuzzyctlError:
    fix = f"Name it with --{role}, or {role}= in Python. The columns are {', '.join(table.names[:24])}."
    return FuzzyctlError(f"it is not clear which column holds the {role}", fix)
