"""Writing a controller as a revision of the file that it came from, with that file's comments and layout.

It is a merge of three: the file's own data, and the writer's tables for the controller that the file holds and for the
new one. Where those two tables agree, the file keeps its own words, such as a key in capitals or a stated default.
"""

import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike
from fuzzyctl.formats.document import plain_key
from fuzzyctl.formats.native import reader, writer
from fuzzyctl.formats.native.rule_revision import revised_rules
from fuzzyctl.formats.native.writer import Default, RuleBaseTable, TomlTable, stated
from fuzzyctl.formats.toml.editing import edited_in_place, laid_out_again
from fuzzyctl.formats.toml.layout import DottedTable, HeaderTable, Items
from fuzzyctl.formats.toml.values import same
from fuzzyctl.model import Address, Controller, FuzzySystem, partition

_SYSTEM_KEYS = ("inputs", "outputs", "rules")
_CHANGED = "# The controller has been changed since the comment above was written."


def revise(controller: Controller, path: PathLike, text: str, before: Controller) -> str:
    """The text that states a controller, and otherwise differs as little as possible from an earlier text.

    Args:
        controller: What to state.
        path: Where the new text will be saved. A file's name is the default for its controller's name.
        text: The text of a valid controller file.
        before: The controller that the text states.
    """
    written = tomllib.loads(text)
    states_name = "name" in map(plain_key, written)
    if before == controller and (states_name or Path(path).stem == controller.name):
        return text
    had_blocks = "blocks" in map(plain_key, written)
    old = _file_table(before, None if states_name else before.name, as_blocks=had_blocks)
    # A system that is taken out of a larger controller becomes a file of its own.
    new = _file_table(controller, Path(path).stem, as_blocks=had_blocks and len(before.blocks) == 1)
    if _behaviour(before) != _behaviour(controller):
        text = _with_outdated_header(text)

    def states_it(candidate: str) -> bool:
        with suppress(FuzzyctlError):
            return reader.read(candidate, path) == controller
        return False

    if had_blocks == ("blocks" in new):
        data = _merged(written, old, new)
        if states_it(edited := edited_in_place(text, written, data)):
            return edited
        edited = laid_out_again(text, data, lambda path: path)
    else:
        edited = _with_system_moved(text, written, old, new, before.name if "blocks" in new else controller.name)
    return edited if states_it(edited) else laid_out_again(text, stated(new), lambda path: path)


def _file_table(controller: Controller, implied_name: str | None, *, as_blocks: bool) -> TomlTable:
    """The writer's table, with the name, inputs and outputs marked where a reader would infer them."""
    table = writer.controller_table(controller, as_blocks=as_blocks)
    implied: TomlTable = {"name": implied_name}
    with suppress(FuzzyctlError):
        plain = Controller(controller.name, controller.blocks, sample_time=controller.sample_time)
        implied |= {"inputs": list(plain.input_names), "outputs": list(plain.output_names)}
    return {key: Default(value) if implied.get(key, ()) == value else value for key, value in table.items()}


def _behaviour(controller: Controller) -> tuple[Any, ...]:
    """All of a controller but its description, its name and the names of its fuzzy systems."""
    blocks = [
        (block.inputs, block.outputs, block.rule_bases) if isinstance(block, FuzzySystem) else block
        for block in controller.blocks
    ]
    return blocks, controller.inputs, controller.outputs, controller.sample_time


def _with_outdated_header(text: str) -> str:
    """The text with a note under its opening comment, which may say how the earlier numbers were found.

    A line "# Made by: COMMAND" is removed, since that command did not make the new file.
    """
    found = re.match(r"(?:[ \t]*(?:#.*)?\n)*", text)
    assert found
    header = re.sub(r"(?m)^# Made by: .*\n", "", found[0])
    if "#" in header and _CHANGED not in header:
        comments = header.rstrip()
        header = f"{comments}\n{_CHANGED}{header[len(comments) :]}"
    return (header if "#" in header else "") + text[found.end() :]


def _with_system_moved(text: str, written: TomlTable, old: TomlTable, new: TomlTable, name: str) -> str:
    """The revision in which the fuzzy system of this name moves from the top of the file into `blocks`, or back."""
    inside: Address = ("blocks", name)
    source, target = ((), inside) if "blocks" in new else (inside, ())
    data = stated(new)

    def system(table: TomlTable, path: Address) -> TomlTable:
        found: TomlTable = table.get("blocks", {}).get(name, {}) if path else table
        return found

    kept = [
        {key: each[key] for key in each if plain_key(key) in _SYSTEM_KEYS}
        for each in (system(written, source), system(old, source), system(new, target))
    ]
    if all(kept):
        for key in _SYSTEM_KEYS:
            del system(data, target)[key]
        system(data, target).update(_merged(*kept))

    def moved(path: Address) -> Address | None:
        rest = path[len(source) :]
        if path[: len(source)] == source and (not rest or plain_key(rest[0]) in _SYSTEM_KEYS):
            return (*target, *(rest or ("inputs",)))
        return path if plain_key(path[0]) not in (*_SYSTEM_KEYS, "blocks") else None

    return laid_out_again(text, data, moved)


def _merged(written: Any, old: Any, new: Any) -> Any:
    """The value to write, from the file's value and the writer's values before and after the change."""
    old, new = (value.value if isinstance(value, Default) else value for value in (old, new))
    if isinstance(written, dict):
        # Signals may be listed by name, and a list of one table may lose its brackets.
        old, new = _as_table(old), _as_table(new)
    elif _is_list_of_tables(written):
        old, new = ([value] if isinstance(value, dict) else value for value in (old, new))
    if all(isinstance(value, dict) for value in (written, old, new)):
        return _merged_table(written, old, new)
    if isinstance(written, dict) and isinstance(old, dict) and _is_list_of_tables(new):
        written, old = [written], [old]
    if all(map(_is_list_of_tables, (written, old, new))):
        return _merged_tables(written, old, new)
    return written if same(stated(old), stated(new)) else stated(new)


def _is_list_of_tables(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _as_table(value: Any) -> Any:
    if isinstance(value, list) and value and all(isinstance(item, str) for item in value):
        return HeaderTable({name: {} for name in value})
    return value


def _merged_tables(written: list[TomlTable], old: list[TomlTable], new: list[TomlTable]) -> list[TomlTable]:
    """Rule bases or transitions. If their number changes, they are matched by their name, target or rules."""
    if len(old) == len(new):
        return list(map(_merged, written, old, new))

    def identity(table: TomlTable) -> Any:
        return (stated(table["name"]) or table.rules[:1]) if isinstance(table, RuleBaseTable) else table.get("to")

    free: dict[Any, list[int]] = {}
    for position, table in enumerate(old):
        free.setdefault(identity(table), []).append(position)
    origins = [found.pop(0) if (found := free.get(identity(table))) else None for table in new]
    pairs = zip(new, origins, strict=True)
    return Items([stated(table) if k is None else _merged(written[k], old[k], table) for table, k in pairs], origins)


def _merged_table(written: TomlTable, old: TomlTable, new: TomlTable) -> TomlTable:
    kind = HeaderTable if isinstance(new, RuleBaseTable) else type(new)
    # The writer's key for each of the file's keys. A setting may be typed in any case, and with - for _.
    known = {plain_key(key): key for key in (*old, "grid", "sentences")}
    own = {key if key in old else known.get(plain_key(key), key): key for key in written}
    values = {key: written[spelling] for key, spelling in own.items()}
    if isinstance(values.get("sets"), dict) and "peaks" in old:
        old, new = _with_shapes(old), _with_shapes(new)
    changed: TomlTable = {}
    for key, value in new.items():
        if key in values and value is not None:
            changed[key] = _merged(values[key], old.get(key), value)
        elif not isinstance(value, Default | None) and (key not in old or _differs(old[key], value)):
            changed[key] = stated(value)
    if isinstance(old, RuleBaseTable) and isinstance(new, RuleBaseTable):
        grid, sentences = revised_rules(values.get("grid"), values.get("sentences"), old, new)
        changed |= {key: value for key, value in (("grid", grid), ("sentences", sentences)) if value is not None}
    is_reordered = [key for key in old if key in new] != [key for key in new if key in old]
    order = list(changed) if is_reordered else _in_file_order(list(values), list(changed))
    return kind({own.get(key, key): changed[key] for key in order})


def _differs(old: Any, new: Any) -> bool:
    return isinstance(old, Default) or stated(old) != stated(new)


def _with_shapes(variable: TomlTable) -> TomlTable:
    """A variable's table with a partition spelt out set by set, for a file that states its sets that way."""
    if variable.get("peaks") is None:
        return variable
    names = variable["sets"].split() if isinstance(variable["sets"], str) else variable["sets"]
    terms = partition(names, stated(variable["peaks"]))
    sets = DottedTable({term.name: {"triangle": term.parameters, "height": Default(1)} for term in terms})
    return type(variable)(variable | {"sets": sets, "peaks": None})


def _in_file_order(written: list[str], wanted: list[str]) -> list[str]:
    """The wanted keys in the file's order. A key that the file lacks follows the key before it among the wanted."""
    present = set(written)
    following: dict[str | None, list[str]] = {None: []}
    run = following[None]
    for key in wanted:
        if key in present:
            run = following[key] = []
        run.append(key)
    return [key for first in (None, *written) for key in following.get(first, ())]
