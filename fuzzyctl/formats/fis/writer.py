"""Writing .fis files: MATLAB's own form where it suffices, else with Octave's or fuzzylite's additions."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from fuzzyctl.formats.foreign import spellings
from fuzzyctl.formats.foreign.exporting import (
    apart,
    needs_clamp,
    plain_system,
    refusal,
    spelt,
    spelt_term,
    warn_of_unclamped_inputs,
)
from fuzzyctl.formats.foreign.fuzzylite_text import formula_text, uncarried, without_negated_groups
from fuzzyctl.formats.foreign.importing import simplest, warn
from fuzzyctl.formats.text import number_text
from fuzzyctl.model import (
    And,
    Condition,
    Controller,
    FuzzySystem,
    Is,
    Operator,
    Or,
    Output,
    Rule,
    RuleBase,
    Term,
    Variable,
    propositions,
    sentence,
)


def write(controller: Controller) -> str:
    system = plain_system(controller, _name)
    writer = _Writer(system)
    sections = [writer.variable(f"Input{k}", variable) for k, variable in enumerate(system.inputs, 1)]
    sections += [writer.variable(f"Output{k}", output) for k, output in enumerate(system.outputs, 1)]
    rules = list(writer.rules())
    sections = [writer.heading(len(rules)), *sections, ["[Rules]", *rules]]
    if writer.additions:
        tools = "fuzzylite" if writer.fuzzylite else "fuzzylite or Octave"
        warn(f"MATLAB does not read {', '.join(sorted(writer.additions))}: the file is for {tools}")
    for output in system.outputs:
        if output.fallback.hold or output.fallback_value != sum(output.range) / 2:
            warn(f"where no rule fires, MATLAB gives the middle of the range of '{output.name}', not its fallback")
    warn_of_unclamped_inputs(system, system.inputs, "MATLAB")
    if controller.description:
        warn("this format has no place for the description")
    return "\n\n".join("\n".join(lines) for lines in sections) + "\n"


def _name(name: str) -> str:
    return re.sub(r"['\x00-\x1f]", "_", name).strip()


def _needs_fuzzylite(system: FuzzySystem) -> bool:
    """Whether the file must state fuzzylite's version, under which hedges and surplus numbers mean other things."""
    hedges = {hedge for rule in system.rules for part in propositions(rule.condition) for hedge in part.hedges}
    for conclusion in (conclusion for rule in system.rules for conclusion in rule.conclusions):
        hedges.update(conclusion.strength_hedges)
        if conclusion.strength_hedges and system.outputs[0].reads == "area":
            return True
    heights = any(term.height != 1 for variable in system.variables.values() for term in variable.terms)
    return heights or not hedges.isdisjoint({"extremely", "seldom"})


def _as_trapezoid(term: Term, variable: Variable) -> Term:
    """A shoulder, step or box as a trapezoid whose open side ends well beyond the range."""
    term = simplest(term)
    if term.shape == "rectangle":
        return replace(term, shape="trapezoid", parameters=tuple(x for x, _ in term.corners or ()))
    if (
        term.shape not in ("ramp", "step")
        or not term.corners
        or (isinstance(variable, Output) and variable.reads == "inverse")
    ):
        return term
    (left, falls), (right, _) = term.corners
    low, high = variable.range
    far = min(left, low) - (high - low) if falls else max(right, high) + (high - low)
    return replace(term, shape="trapezoid", parameters=(far, far, left, right) if falls else (left, right, far, far))


def _flattened(condition: Condition, kind: type[And | Or]) -> list[Condition]:
    if isinstance(condition, kind):
        return [part for operand in condition.operands for part in _flattened(operand, kind)]
    return [condition]


class _Writer:
    def __init__(self, system: FuzzySystem) -> None:
        self.system = system
        self.fuzzylite = _needs_fuzzylite(system)
        #: What the file uses that MATLAB lacks.
        self.additions: set[str] = set()
        hedges = spellings.FUZZYLITE_HEDGES if self.fuzzylite else spellings.OCTAVE_HEDGES
        self.hundredths = {words: hundredths for hundredths, words in hedges.items()}

    def heading(self, rule_count: int) -> list[str]:
        system, output = self.system, self.system.outputs[0]
        bases = system.rule_bases or (RuleBase([]),)
        for base in bases:
            if base.activation.name != "general":
                raise refusal(f"the activation method '{base.activation.name}'")
            if replace(base, rules=(), name="") != replace(bases[0], rules=(), name=""):
                raise refusal("rule bases with different operators")
        self.check_outputs()
        kind = {"area": "mamdani", "inverse": "tsukamoto"}.get(output.reads, "sugeno")
        if kind == "tsukamoto":
            self.additions.add("Tsukamoto outputs")
        return [
            "[System]",
            f"Name='{_name(system.name)}'",
            f"Type='{kind}'",
            f"Version={6 if self.fuzzylite else 2}.0",
            f"NumInputs={len(system.inputs)}",
            f"NumOutputs={len(system.outputs)}",
            f"NumRules={rule_count}",
            f"AndMethod='{self.norm(bases[0].conjunction)}'",
            f"OrMethod='{self.norm(bases[0].disjunction)}'",
            f"ImpMethod='{self.norm(bases[0].implication) if kind == 'mamdani' else 'prod'}'",
            f"AggMethod='{self.norm(output.aggregation) if kind == 'mamdani' else 'sum'}'",
            f"DefuzzMethod='{spelt(output.defuzzifier, spellings.FIS_DEFUZZIFIERS, 'defuzzifier')}'",
        ]

    def check_outputs(self) -> None:
        first = self.system.outputs[0]
        uses = Counter((c.variable, c.term) for rule in self.system.rules for c in rule.conclusions)
        shared = {variable for (variable, _), count in uses.items() if count > 1}
        for output in self.system.outputs:
            is_area = output.reads == "area"
            if output.defuzzifier != first.defuzzifier or (is_area and output.aggregation != first.aggregation):
                raise refusal(f"different defuzzifiers or aggregations for '{first.name}' and '{output.name}'")
            if not is_area and output.aggregation.name != "sum" and output.name in shared:
                raise refusal(f"the aggregation '{output.aggregation.name}' of rules on one value of '{output.name}'")
            if needs_clamp(output):
                raise refusal(f"the clamp on '{output.name}'")

    def norm(self, norm: Operator) -> str:
        word = spelt(norm, spellings.FIS_NORMS, "norm")
        self.additions |= {word} - spellings.MATLAB_NORMS.keys()
        return word

    def variable(self, title: str, variable: Variable) -> list[str]:
        lines = [f"[{title}]", f"Name='{variable.name}'", f"Range=[{' '.join(map(number_text, variable.range))}]"]
        lines.append(f"NumMFs={len(variable.terms)}")
        for position, term in enumerate(variable.terms, 1):
            word, values = spelt_term(_as_trapezoid(term, variable), spellings.FIS_SHAPES)
            self.additions |= {word} - spellings.MATLAB_SHAPES.keys() | ({"heights"} if term.height != 1 else set())
            inside = formula_text(term.formula) if term.formula else " ".join(values)
            if "," in inside:
                raise refusal(f"the formula of '{term.name}', which needs a function of two arguments")
            lines.append(f"MF{position}='{term.name}':'{word}',[{inside}]")
        return lines

    def rules(self) -> Iterator[str]:
        for base in self.system.rule_bases:
            for whole in base.rules:
                repeats = len({c.variable for c in whole.conclusions}) < len(whole.conclusions)
                for rule in apart(whole, base, self.system) if repeats else [whole]:
                    yield from (self.rule(part, base) for part in self.in_output_order(rule, base))

    def in_output_order(self, rule: Rule, base: RuleBase) -> Iterable[Rule]:
        if not self.fuzzylite:
            return [rule]
        conclusions = sorted(rule.conclusions, key=lambda conclusion: self.system.writes.index(conclusion.variable))
        return uncarried(replace(rule, conclusions=tuple(conclusions)), base, self.system)

    def rule(self, rule: Rule, base: RuleBase) -> str:
        condition = without_negated_groups(rule.condition, base, self.system.reads[0])
        is_or = isinstance(condition, Or)
        inputs, outputs = dict.fromkeys(self.system.reads, "0"), dict.fromkeys(self.system.writes, "0")
        for part in _flattened(condition, Or if is_or else And):
            if not isinstance(part, Is):
                raise refusal(f'a rule that mixes AND and OR, as in "{sentence(rule)}"')
            if part.term is None and not part.hedges and not is_or and not self.fuzzylite:
                continue
            if inputs.get(part.variable) != "0":
                what = "an input twice" if part.variable in inputs else "an output"
                raise refusal(f'a condition that names {what}, as in "{sentence(rule)}"')
            inputs[part.variable] = self.code(part.variable, part.term, part.hedges)
        for c in rule.conclusions:
            if c.hedges and self.fuzzylite:
                raise refusal(f"a hedge on an output's set beside fuzzylite's additions, as in \"{sentence(rule)}\"")
            if c.strength_hedges:
                self.additions.add("hedges")
            outputs[c.variable] = self.code(c.variable, c.term, c.hedges + c.strength_hedges)
        return f"{' '.join(inputs.values())}, {' '.join(outputs.values())} ({number_text(rule.weight)}) : {1 + is_or}"

    def code(self, variable: str, term: str | None, hedges: tuple[str, ...]) -> str:
        """A set's position, with a minus sign for NOT and another hedge in the decimals."""
        sign, rest = ("-", hedges[1:]) if hedges[:1] == ("not",) else ("", hedges)
        if rest not in self.hundredths or (rest and term is None):
            raise refusal(f"the hedges in '{variable} is {' '.join(hedges)} {term or 'any'}'")
        if rest or term is None:
            self.additions.add("hedges")
        if term is None:
            return f"{sign}0.99"
        position = self.system.variables[variable].index[term] + 1
        return f"{sign}{position}" + (f".{self.hundredths[rest]:02}" if rest else "")
