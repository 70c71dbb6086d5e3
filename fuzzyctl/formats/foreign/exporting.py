"""Reducing a controller to what other tools' formats have in common, with the same outputs or a refusal."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.formats.foreign.formulas import literal, substituted
from fuzzyctl.formats.foreign.importing import unique, warn
from fuzzyctl.formats.foreign.spellings import TSUKAMOTO, Spelling
from fuzzyctl.formats.text import number_text
from fuzzyctl.model import (
    Controller,
    Formula,
    FuzzySystem,
    Operator,
    Output,
    Rule,
    RuleBase,
    Term,
    Variable,
    propositions,
    sentence,
)
from fuzzyctl.model.rules import with_propositions
from fuzzyctl.model.shapes import SHAPES
from fuzzyctl.model.variables import VALUE_SHAPES


def refusal(feature: str) -> FuzzyctlError:
    return FuzzyctlError(f"this format cannot hold {feature}", "Save it as .toml, which holds everything.")


def spelt(operator: Operator, table: Mapping[str, str], what: str) -> str:
    """A format's word for an operator. Tsukamoto's defuzzifiers go by the weighted ones' names."""
    name = next((weighted for weighted, own in TSUKAMOTO.items() if own == operator.name), operator.name)
    for word, known in table.items():
        if known == name:
            return word
    raise refusal(f"the {what} '{operator.name}'")


def spelt_term(term: Term, table: Mapping[str, Spelling]) -> tuple[str, list[str]]:
    """A format's word for a set's shape, and its numbers in that format's order with any height last."""
    for word, spelling in table.items():
        if spelling.shape == term.shape:
            values = spelling.written(term.parameters)
            if term.shape == "step":
                values[1] *= np.inf
            return word, [number_text(value) for value in values + [term.height] * (term.height != 1)]
    raise refusal(f"the {term.shape} '{term.name}'")


def plain_system(controller: Controller, clean: Callable[[str], str]) -> FuzzySystem:
    """The controller's one fuzzy system, in its signals' units, with each name passed through `clean`."""
    system = controller.blocks[0]
    if len(controller.blocks) > 1 or not isinstance(system, FuzzySystem):
        others = [block for block in controller.blocks if not isinstance(block, FuzzySystem)]
        what = f"the {type(others[0]).__name__} block '{others[0].name}'" if others else "several fuzzy systems"
        error = refusal(f"{what}: it takes one fuzzy system alone")
        if controller.systems:
            error.fix = f"Save it as .toml, or convert one system, as with --block {controller.systems[0].name}."
        raise error
    if (controller.input_names, controller.output_names) != (system.reads, system.writes):
        raise refusal("inputs or outputs other than the fuzzy system's own, in its order")
    for signal in (*controller.inputs, *controller.outputs):
        if signal.range and (signal in controller.outputs or signal.range != system.variables[signal.name].limits):
            raise refusal(f"the controller's own limits on '{signal.name}'")
        if signal.fallback:
            warn(f"the controller's own fallback for '{signal.name}' is not kept")
    remarks = {"sample time": controller.sample_time, "units": any(map(controller.unit, system.variables))}
    if lost := [what for what, stated in remarks.items() if stated]:
        warn(f"this format has no place for the {' or '.join(lost)}")
    inputs = tuple(_in_signal_units(variable, system) for variable in system.inputs)
    outputs = tuple(_in_signal_units(_common_output(output), system) for output in system.outputs)
    return _renamed(FuzzySystem(controller.name, inputs, outputs, system.rule_bases), clean)


def _common_output(output: Output) -> Output:
    """The same output under a defuzzifier that other tools have, where there is one."""
    method, shapes = output.defuzzifier.name, {term.shape for term in output.terms}
    if method == "centre-of-sums" and output.aggregation.name == "sum":
        method = "centroid"
    if method == "centroid" and shapes == {"constant"} and all(term.height == 1 for term in output.terms):
        method = "weighted-average"
    elif output.reads == "area" and "constant" in shapes:
        raise refusal(f"the {method} over the singletons of '{output.name}'")
    if method.endswith("-sum") and output.offset:
        raise refusal(f"the offset of '{output.name}' under a {method}")
    terms = tuple(map(_at_peak, output.terms)) if output.reads == "peak" else output.terms
    return replace(output, terms=terms, defuzzifier=Operator(method, output.defuzzifier.parameters))


def _at_peak(term: Term) -> Term:
    peak = SHAPES[term.shape].peak if term.shape in SHAPES else None
    return Term(term.name, "constant", (peak(*term.parameters),)) if peak else term


def _in_signal_units(variable: Any, system: FuzzySystem) -> Any:
    terms = tuple(_term_in_signal_units(term, variable, system) for term in variable.terms)
    return replace(variable, range=variable.limits, terms=terms, scale=1.0, offset=0.0)


def _term_in_signal_units(term: Term, variable: Variable, system: FuzzySystem) -> Term:
    scale, offset = variable.scale, variable.offset
    if term.formula:
        return Term(term.name, "formula", formula=_formula_in_signal_units(term, term.formula, variable, system))
    if term.shape == "linear":
        gains = [gain * scale / source.scale for gain, source in zip(term.parameters, system.inputs, strict=False)]
        shift = sum(gain * source.offset for gain, source in zip(gains, system.inputs, strict=True))
        return Term(term.name, "linear", (*gains, offset + scale * term.parameters[-1] - shift))
    if term.shape == "constant" and isinstance(variable, Output):
        return Term(term.name, "constant", (offset + scale * term.parameters[0],))
    if term.shape == "constant":
        # Other tools read a constant on an input as a degree, not a place.
        term = replace(term, shape="triangle", parameters=term.parameters * 3)
    if term.shape == "ramp" and term.parameters[0] == term.parameters[1]:
        term = replace(term, shape="step", parameters=(term.parameters[0], 1.0))
    kinds = SHAPES[term.shape].kinds(len(term.parameters))
    values = [
        {"position": offset + scale * value, "width": scale * value, "slope": value / scale, "number": value}[kind]
        for value, kind in zip(term.parameters, kinds, strict=True)
    ]
    return replace(term, parameters=tuple(values))


def _formula_in_signal_units(term: Term, formula: Formula, variable: Variable, system: FuzzySystem) -> Formula:
    is_value = isinstance(variable, Output) and variable.reads != "area"
    sources = dict(system.variables) | ({} if is_value else {"x": variable})
    universes = {
        name: f"(({name} - {literal(source.offset)}) / {literal(source.scale)})"
        for name, source in sources.items()
        if (source.scale, source.offset) != (1, 0)
    }
    text = substituted(formula.text, universes)
    if not is_value and not _is_a_degree(formula, variable):
        # Not with min and max, which pyfuzzylite cannot apply to an output's set.
        text = f"gt({text}, 0) * lt({text}, 1) * ({text}) + ge({text}, 1)"
    gain, offset = (term.height * variable.scale, variable.offset) if is_value else (term.height, 0.0)
    return Formula(text if (gain, offset) == (1, 0) else f"{literal(offset)} + {literal(gain)} * ({text})")


def _is_a_degree(formula: Formula, variable: Variable) -> bool:
    """Whether the formula is seen to keep within 0 to 1, as other tools assume."""
    if set(formula.variables) - {"x"}:
        return False
    values = formula({"x": np.linspace(*variable.range, 1001)})
    return bool(np.all((values >= 0) & (values <= 1)))


def _renamed(system: FuzzySystem, clean: Callable[[str], str]) -> FuzzySystem:
    def new_names(names: list[str], stand_in: str) -> dict[str, str]:
        stand_ins = (f"{stand_in}{k + 1}" for k in range(len(names)))
        return dict(zip(names, unique([clean(name) for name in names], stand_ins), strict=True))

    names = new_names(list(system.reads + system.writes), "variable")
    sets = {name: new_names(list(variable.index), "mf") for name, variable in system.variables.items()}
    changes = {
        f"'{old}' as '{new}'": 0 for table in (names, *sets.values()) for old, new in table.items() if old != new
    }
    if not changes:
        return system
    warn(
        f"to suit the format, names are written differently: {', '.join(list(changes)[:6])}{', …' * (len(changes) > 6)}"
    )

    def part(old: Any) -> Any:
        return replace(old, variable=names[old.variable], term=old.term and sets[old.variable][old.term])

    def rule(old: Rule) -> Rule:
        condition = with_propositions(old.condition, {each: part(each) for each in propositions(old.condition)})
        return Rule(condition, tuple(map(part, old.conclusions)), old.weight)

    def term(old: Term, owner: str) -> Term:
        formula = old.formula and Formula(substituted(old.formula.text, names))
        return replace(old, name=sets[owner][old.name], formula=formula)

    def variable(old: Any) -> Any:
        return replace(old, name=names[old.name], terms=tuple(term(each, old.name) for each in old.terms))

    bases = tuple(replace(base, rules=tuple(map(rule, base.rules))) for base in system.rule_bases)
    return FuzzySystem(system.name, tuple(map(variable, system.inputs)), tuple(map(variable, system.outputs)), bases)


def identifier(name: str, reserved: frozenset[str]) -> str:
    """The name in ASCII letters, digits and _, and none of the lower-case reserved words; empty if nothing is left."""
    letters = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFKD", name))
    if not re.fullmatch(r"\w+", letters, re.ASCII):
        letters = re.sub(r"^\+", "plus_", re.sub("^-", "minus_", letters))
        letters = re.sub(r"\W+", "_", letters, flags=re.ASCII).strip("_")
    if letters and not letters[0].isalpha():
        return f"n{letters}"
    return f"{letters}_" if letters.lower() in reserved else letters


def apart(rule: Rule, base: RuleBase, system: FuzzySystem) -> Iterator[Rule]:
    """A rule for each conclusion, where that gives the same outputs."""
    read = {proposition.variable for proposition in propositions(rule.condition)}
    if len(rule.conclusions) > 1 and (base.activation.name != "general" or not read.isdisjoint(system.writes)):
        raise refusal(f'the several conclusions of "{sentence(rule)}"')
    return (Rule(rule.condition, (conclusion,), rule.weight) for conclusion in rule.conclusions)


def needs_clamp(output: Output) -> bool:
    """Whether an output's clamp can change a result."""
    low, high = output.range
    averages_within = output.defuzzifier.name == "weighted-average" and all(
        term.shape == "constant" and low <= term.parameters[0] <= high for term in output.terms
    )
    return output.clamp and output.reads != "area" and not averages_within


def warn_of_unclamped_inputs(system: FuzzySystem, inputs: Iterable[Variable], tool: str) -> None:
    """Name the inputs for which a value beyond the range is not the same as one at its end."""
    reads_values = any(term.shape in VALUE_SHAPES[1:] for v in system.variables.values() for term in v.terms)
    names = [variable.name for variable in inputs if reads_values or not _level_outside(variable)]
    if names:
        warn(f"{tool} does not clamp inputs, so results differ where {' or '.join(names)} lies outside its range")


def _level_outside(variable: Variable) -> bool:
    low, high = variable.range
    beyond = (high - low) * np.array([0, 1e-3, 0.1, 1, 100])
    sides = np.array([low - beyond, high + beyond])
    return all(np.ptp(term.degree(sides), axis=1).max() < 1e-6 for term in variable.terms)
