"""Writing .fll files that fuzzylite 6 and pyfuzzylite 8 read."""

from fuzzyctl.formats.foreign import spellings
from fuzzyctl.formats.foreign.exporting import plain_system, spelt
from fuzzyctl.formats.foreign.fuzzylite_text import name_text, rule_texts, term_text
from fuzzyctl.formats.text import number_text
from fuzzyctl.model import Controller, FuzzySystem, Output, RuleBase, Variable

_RESOLUTION = 1000


def write(controller: Controller) -> str:
    system = plain_system(controller, name_text)
    description = " ".join(controller.description.replace("#", "").split())
    sections = [[f"Engine: {name_text(system.name)}", *[f"description: {description}"] * bool(description)]]
    sections += map(_variable, system.variables.values())
    sections += [_rule_block(base, system) for base in system.rule_bases or [RuleBase([])]]
    return "".join("\n  ".join(line.rstrip() for line in lines) + "\n" for lines in sections)


def _variable(variable: Variable) -> list[str]:
    is_output = isinstance(variable, Output)
    lines = [
        f"{'Output' if is_output else 'Input'}Variable: {variable.name}",
        "enabled: true",
        f"range: {' '.join(map(number_text, variable.range))}",
    ]
    lines += _output_settings(variable) if isinstance(variable, Output) else ["lock-range: true"]
    return lines + [f"term: {term.name} {term_text(term)}" for term in variable.terms]


def _output_settings(output: Output) -> list[str]:
    defuzzifier = spelt(output.defuzzifier, spellings.FLL_DEFUZZIFIERS, "defuzzifier")
    detail = {"area": _RESOLUTION, "inverse": "Tsukamoto"}.get(output.reads, "TakagiSugeno")
    return [
        f"lock-range: {str(output.clamp).lower()}",
        f"aggregation: {spelt(output.aggregation, spellings.FLL_NORMS, 'aggregation')}",
        f"defuzzifier: {defuzzifier} {detail}",
        f"default: {number_text(output.fallback_value)}",
        f"lock-previous: {str(output.fallback.hold).lower()}",
    ]


def _rule_block(base: RuleBase, system: FuzzySystem) -> list[str]:
    norms = ("conjunction", "disjunction", "implication")
    activation = spelt(base.activation, spellings.FLL_ACTIVATIONS, "activation method")
    return [
        f"RuleBlock: {name_text(base.name)}",
        "enabled: true",
        *(f"{key}: {spelt(getattr(base, key), spellings.FLL_NORMS, key)}" for key in norms),
        " ".join([f"activation: {activation}", *map(number_text, base.activation.parameters)]),
        *(f"rule: {text}" for text in rule_texts(base, system)),
    ]
