"""Writing the native TOML controller file, in the shortest forms that read back as the same model."""

import dataclasses
import json
import re
from contextlib import suppress
from itertools import groupby
from typing import Any

from fuzzyctl import model
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats.native.grids import grid_text
from fuzzyctl.formats.native.guards import guards_text
from fuzzyctl.formats.native.schema import FORMAT, OPERATIONS
from fuzzyctl.formats.text import number_text
from fuzzyctl.model import Controller, Fallback, FuzzySystem, Operator, RuleBase, Term, Variable
from fuzzyctl.model.operators import DEFUZZIFIERS
from fuzzyctl.model.variables import VALUE_SHAPES

_WIDTH = 120
_Keys = dict[str, Any]


def write(controller: Controller) -> str:
    heading = _stated(
        format=FORMAT,
        name=controller.name,
        description=controller.description or None,
        sample_time=controller.sample_time,
    )
    first = controller.blocks[0]
    if isinstance(first, FuzzySystem) and controller == Controller(
        first.name, [first], sample_time=controller.sample_time, description=controller.description
    ):
        tables = _system(first, "")
        heading |= {} if first.rule_bases else {"rules": []}
    else:
        tables = []
        for side, signals in (("inputs", controller.inputs), ("outputs", controller.outputs)):
            stated = {signal.name: _signal(signal) for signal in signals}
            if any(stated.values()):
                tables.append(_table(side, stated))
            else:
                heading[side] = list(stated)
        tables += [table for block in controller.blocks for table in _block(block, f"blocks.{_key(block.name)}")]
    return "\n\n".join(["\n".join(_lines(heading)), *tables]) + "\n"


def _stated(**keys: Any) -> _Keys:
    return {key: value for key, value in keys.items() if value is not None}


def _unless(value: Any, default: Any) -> Any:
    return None if value == default else value


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _value(name)


def _value(value: Any) -> str:
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, dict):
        return (
            "{ " + ", ".join(f"{_key(key)} = {_value(item)}" for key, item in value.items()) + " }" if value else "{}"
        )
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_value, value))}]"
    return number_text(value)


def _lines(keys: _Keys, prefix: str = "") -> list[str]:
    """A line for each key. A long list or table gets a line for each item, as do sets with shapes."""
    lines = []
    for key, value in keys.items():
        name = prefix + _key(key)
        line = f"{name} = {_value(value)}"
        if isinstance(value, dict) and value and not prefix and (len(line) > _WIDTH or _has_shapes(key, value)):
            lines += _lines(value, f"{name}.")
        elif isinstance(value, list) and not _numbers(value) and (len(line) > _WIDTH or key == "sentences"):
            lines += [f"{name} = [", *(f"    {_value(item)}," for item in value), "]"]
        else:
            lines.append(line)
    return lines


def _numbers(items: list[Any]) -> bool:
    return all(isinstance(item, float) for item in items)


def _has_shapes(key: str, value: Any) -> bool:
    return key == "sets" and isinstance(value, dict) and any(isinstance(item, dict) for item in value.values())


def _table(path: str, keys: _Keys) -> str:
    return "\n".join([f"[{path}]", *_lines(keys)])


def _fallback(fallback: Fallback) -> Any:
    if fallback.value is None:
        return "hold" if fallback.hold else "middle"
    return {"hold": fallback.value} if fallback.hold else fallback.value


def _signal(signal: model.Signal) -> _Keys:
    return _stated(
        unit=signal.unit or None, range=signal.range, fallback=signal.fallback and _fallback(signal.fallback)
    )


def _block(block: model.Block, path: str) -> list[str]:
    if isinstance(block, FuzzySystem):
        return ([] if block.rule_bases else [_table(path, {"rules": []})]) + _system(block, f"{path}.")
    if isinstance(block, model.Modes):
        return [_table(f"{path}.modes.{_key(mode.name)}", _mode(mode)) for mode in block.modes]
    if isinstance(block, model.Angle):
        return [_table(path, {"angle": {"cos": block.cos, "sin": block.sin}})]
    if isinstance(block, model.Sum):
        if len(dict(block.gains)) < len(block.gains):
            raise FuzzyctlError(f"the sum '{block.name}' reads a signal twice", "Add the two gains.")
        return [_table(path, _stated(sum=dict(block.gains), bias=block.bias or None))]
    kind = next(key for key, operation in OPERATIONS.items() if type(block) is operation)
    _, source, *settings = dataclasses.fields(block)
    keys = {field.name: _unless(getattr(block, field.name), field.default) for field in settings}
    return [_table(path, {kind: getattr(block, source.name), **_stated(**keys)})]


def _mode(mode: model.Mode) -> _Keys:
    steps = [
        _stated(to=step.to, when=guards_text(step.when) or None, after=_unless(step.after, 0))
        for step in mode.transitions
    ]
    return _stated(set=dict(mode.outputs) or None, next=steps[0] if len(steps) == 1 else steps or None)


def _system(system: FuzzySystem, prefix: str) -> list[str]:
    tables = []
    for side, variables in (("inputs", system.inputs), ("outputs", system.outputs)):
        stated = {variable.name: _variable(variable) for variable in variables}
        if all(_fits_a_line(name, keys) for name, keys in stated.items()):
            tables.append(_table(prefix + side, stated))
        else:
            tables += [_table(f"{prefix}{side}.{_key(name)}", keys) for name, keys in stated.items()]
    header = f"[{prefix}rules]" if len(system.rule_bases) == 1 else f"[[{prefix}rules]]"
    return tables + ["\n".join([header, *_rule_base(base, system)]) for base in system.rule_bases]


def _fits_a_line(name: str, keys: _Keys) -> bool:
    return not _has_shapes("sets", keys["sets"]) and len(f"{_key(name)} = {_value(keys)}") <= _WIDTH


def _variable(variable: Variable) -> _Keys:
    keys = _stated(
        unit=variable.unit or None,
        range=_unless(variable.range, (-1, 1)),
        **_sets(variable),
        scale=_unless(variable.scale, 1),
        offset=variable.offset or None,
    )
    if isinstance(variable, model.Output):
        sugeno = all(term.shape in VALUE_SHAPES for term in variable.terms)
        keys |= _stated(
            aggregation=_operator(variable.aggregation, Operator(DEFUZZIFIERS[variable.defuzzifier.name].aggregation)),
            defuzzifier=_operator(variable.defuzzifier, Operator("weighted-average" if sugeno else "centroid")),
            fallback=_unless(_fallback(variable.fallback), "middle"),
            clamp=variable.clamp or None,
        )
    return keys


def _sets(variable: Variable) -> _Keys:
    names = [term.name for term in variable.terms]
    if len(names) > 1 and all(term.shape == "triangle" for term in variable.terms):
        every = [term.parameters[1] for term in variable.terms]
        for peaks in (None, [every[0], every[-1]], every):
            with suppress(FuzzyctlError):
                if model.partition(names, peaks or variable.range) == variable.terms:
                    words = " ".join(names)
                    return {"sets": words if words.replace(",", " ").split() == names else names, "peaks": peaks}
    return {"sets": {term.name: _term(term) for term in variable.terms}}


def _term(term: Term) -> Any:
    value: Any = term.formula.text if term.formula else term.parameters
    if term.shape == "constant" and term.height == 1:
        return value[0]
    if term.shape == "points":
        value = list(zip(value[::2], value[1::2], strict=True))
    return {term.shape: value, **_stated(height=_unless(term.height, 1))}


def _operator(operator: Operator, default: Operator) -> Any:
    if operator == default:
        return None
    if operator.formula:
        return {"formula": operator.formula.text}
    numbers = operator.parameters
    return {operator.name: numbers[0] if len(numbers) == 1 else numbers} if numbers else operator.name


def _rule_base(base: RuleBase, system: FuzzySystem) -> list[str]:
    usual = RuleBase((), conjunction=base.conjunction)
    operators = {
        "and": _operator(base.conjunction, Operator("min")),
        "or": _operator(base.disjunction, usual.disjunction),
        "implication": _operator(base.implication, usual.implication),
        "activation": _operator(base.activation, usual.activation),
    }
    lines = _lines(_stated(name=base.name or None, **operators))
    written: dict[str, int] = {}
    for output, run in groupby(base.rules, key=lambda rule: rule.conclusions[0].variable):
        rules = list(run)
        if output in written or not (text := grid_text(rules)):
            break
        written[output] = len(rules)
        lines.append(f"{'grid' if len(system.outputs) == 1 else f'grid.{_key(output)}'} = '''\n{text}\n'''")
    rest = base.rules[sum(written.values()) :]
    return lines + _lines({"sentences": [model.sentence(rule) for rule in rest]} if rest or not written else {})
