"""Writing .fll files that fuzzylite 6 and pyfuzzylite 8 read."""

from collections.abc import Iterator

from fuzzyctl.formats.foreign import fuzzylite, spellings
from fuzzyctl.formats.foreign.exporting import operator_word, plain_system, renamed
from fuzzyctl.formats.foreign.rewriting import shared_values, with_one_rule_per_value
from fuzzyctl.formats.foreign.tools import choose_tool, warn_of_tools
from fuzzyctl.formats.text import number_text
from fuzzyctl.model import Controller, FuzzySystem, Output, RuleBase, Variable

_RESOLUTION = 1000


def write(controller: Controller, tool: str | None) -> str:
    """The text of the file, for the named tool or else for both."""
    system = renamed(plain_system(controller), fuzzylite.safe_name)
    system = system if tool == "pyfuzzylite" else with_one_rule_per_value(system)
    lacking = {
        "fuzzylite": list(fuzzylite.lacking_in_version_6(system)),
        "pyfuzzylite": list(fuzzylite.lacking_in_every_version(system)),
    }
    choose_tool(lacking, tool)
    sections = [[f"Engine: {fuzzylite.safe_name(system.name)}"]]
    if description := " ".join(controller.description.replace("#", "").split()):
        sections[0].append(f"description: {description}")
    sections += map(_variable, system.variables.values())
    sections += [_rule_block(base, system) for base in system.rule_bases]
    lacking["fuzzylite"] += fuzzylite.inexact_in_version_6(system)
    lacking["pyfuzzylite"] += _inexact_in_pyfuzzylite(system)
    warn_of_tools(lacking, tool)
    return "".join("\n  ".join(line.rstrip() for line in lines) + "\n" for lines in sections)


def _inexact_in_pyfuzzylite(system: FuzzySystem) -> Iterator[str]:
    shared = {name for name, _ in shared_values(system)}
    for output in system.outputs:
        if output.reads == "inverse" and output.aggregation.name == "sum" and output.name in shared:
            yield f"a separate inverse for each rule on one set of '{output.name}' (it adds their strengths first)"
    if any("not" in conclusion.strength_hedges for rule in system.rules for conclusion in rule.conclusions):
        yield "a way to skip a rule that does not fire when its conclusion has NOT"


def _variable(variable: Variable) -> list[str]:
    return [
        f"{'Output' if isinstance(variable, Output) else 'Input'}Variable: {variable.name}",
        "enabled: true",
        f"range: {' '.join(map(number_text, variable.range))}",
        *(_output_settings(variable) if isinstance(variable, Output) else ["lock-range: true"]),
        *(f"term: {term.name} {fuzzylite.term_text(term, variable)}" for term in variable.terms),
    ]


def _output_settings(output: Output) -> list[str]:
    defuzzifier = operator_word(output.defuzzifier, spellings.FLL_DEFUZZIFIERS, "defuzzifier")
    detail = {"area": _RESOLUTION, "inverse": "Tsukamoto"}.get(output.reads, "TakagiSugeno")
    return [
        f"lock-range: {str(output.clamp).lower()}",
        f"aggregation: {operator_word(output.aggregation, spellings.FLL_NORMS, 'aggregation')}",
        f"defuzzifier: {defuzzifier} {detail}",
        f"default: {number_text(output.fallback_value)}",
        f"lock-previous: {str(output.fallback.hold).lower()}",
    ]


def _rule_block(base: RuleBase, system: FuzzySystem) -> list[str]:
    norms = ("conjunction", "disjunction", "implication")
    activation = operator_word(base.activation, spellings.FLL_ACTIVATIONS, "activation method")
    return [
        f"RuleBlock: {fuzzylite.safe_name(base.name)}",
        "enabled: true",
        *(f"{key}: {operator_word(getattr(base, key), spellings.FLL_NORMS, key)}" for key in norms),
        " ".join([f"activation: {activation}", *map(number_text, base.activation.parameters)]),
        *(f"rule: {text}" for text in fuzzylite.rule_texts(base, system)),
    ]
