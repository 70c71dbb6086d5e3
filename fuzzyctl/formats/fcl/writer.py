"""Writing .fcl files: in the standard's form, as jFuzzyLogic reads it, and otherwise in fuzzylite's dialect.

The two tools refuse each other's files: jFuzzyLogic wants ACCU in the RULEBLOCK, and fuzzylite in DEFUZZIFY. One file
can still serve both, because fuzzylite reads line by line and knows no (* comments *). It ignores punctuation after a
variable's name and skips a line that begins with %. So in

    DEFUZZIFY valve (*
        ACCU : MAX;
        % *)

only fuzzylite sees the second line. It does not see an ACCU on the line that opens a RULEBLOCK.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

from fuzzyctl.formats.foreign import fuzzylite, spellings
from fuzzyctl.formats.foreign.drafts import extent
from fuzzyctl.formats.foreign.exporting import (
    identifier,
    needs_clamp,
    operator_word,
    plain_system,
    renamed,
    shape_words,
    sigmoids_cross,
    warn_of_unclamped_inputs,
)
from fuzzyctl.formats.foreign.formulas import literal
from fuzzyctl.formats.foreign.importing import unique
from fuzzyctl.formats.foreign.rewriting import (
    as_points,
    connectives,
    reads_outputs,
    repeated_constants,
    split_conclusions,
    with_one_rule_per_value,
    with_terms,
    without_any,
    without_negated_groups,
)
from fuzzyctl.formats.foreign.tools import choose_tool, unsupported, warn, warn_of_tools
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
    Range,
    Rule,
    RuleBase,
    Term,
    Variable,
    phrase,
    propositions,
    sentence,
)

_Dialect = Literal["jFuzzyLogic", "fuzzylite", "both"]

_KEYWORDS = """ACCU ACCUM ACT COSINE DEFAULT ENABLED FUNCTION LN LOCK METHOD NC NOP OPTION OPTIONS RANGE REAL RULE
    SINGLETONS TERM VAR VAR_INPUT VAR_OUTPUT END_VAR FUNCTION_BLOCK END_FUNCTION_BLOCK FUZZIFY END_FUZZIFY DEFUZZIFY
    END_DEFUZZIFY RULEBLOCK END_RULEBLOCK""".split()  # noqa: SIM905
_RESERVED = fuzzylite.RESERVED | {
    word.lower()
    for word in (*_KEYWORDS, *spellings.FCL_NORMS, *spellings.FCL_DEFUZZIFIERS, *spellings.JFUZZYLOGIC_SHAPES)
}
_CURVES = {spelling.shape for spelling in spellings.JFUZZYLOGIC_SHAPES.values()} | {"sigmoid-difference"}
_STANDARD_PAIRS = {name: spellings.DE_MORGAN[name] for name in ("min", "product", "bounded-difference")}
_NOTE = "// The comments that end in a line with % repeat settings for fuzzylite, which needs them there."


def write(controller: Controller, tool: str | None) -> str:
    """The text of the file, for the named tool or else for both wherever one file can serve both."""
    system = renamed(plain_system(controller), _safe_name)
    for base in system.rule_bases:
        if base.activation.name != "general":
            raise unsupported(f"the activation method '{base.activation.name}'")
    joined = with_one_rule_per_value(system)
    lacking = {
        "jFuzzyLogic": list(_lacking_in_jfuzzylogic(system)),
        "fuzzylite": list(fuzzylite.lacking_in_version_6(joined)),
    }
    dialect: _Dialect = "fuzzylite" if choose_tool(lacking, tool) == "fuzzylite" else "jFuzzyLogic"
    if dialect == "jFuzzyLogic" and not tool and not lacking["fuzzylite"]:
        curves = any(term.shape in _CURVES and not term.corners for v in system.variables.values() for term in v.terms)
        if curves or (joined is not system and any(_lacking_in_jfuzzylogic(joined))):
            what = "words for curved sets" if curves else "aggregation of singletons"
            lacking["fuzzylite"].append(f"jFuzzyLogic's {what} (--tool fuzzylite writes its own dialect)")
        else:
            dialect = "both"
    system = system if dialect == "jFuzzyLogic" else joined
    if dialect != "fuzzylite":
        system = with_terms(without_any(system), as_points)
    lines = [f"// {line}".rstrip() for line in controller.description.strip().splitlines()]
    lines += _FclWriter(system, dialect).lines()
    lacking["fuzzylite"] += fuzzylite.inexact_in_version_6(system)
    warn_of_tools(lacking, tool)
    warn_of_unclamped_inputs(system)
    return "\n".join(lines) + "\n"


def _safe_name(name: str) -> str:
    return identifier(name, _RESERVED)


def _lacking_in_jfuzzylogic(system: FuzzySystem) -> Iterator[str]:
    for variable in system.variables.values():
        for term in variable.terms:
            if not term.corners and (term.shape not in (*_CURVES, "constant") or term.height != 1):
                yield f"the {term.shape} '{term.name}'"
            elif term.shape == "sigmoid-difference" and sigmoids_cross(term, variable):
                yield f"the magnitude of a negative difference of sigmoids, as in '{term.name}'"
    for output in system.outputs:
        if output.defuzzifier.name in ("weighted-sum", *spellings.TSUKAMOTO.values()) or needs_clamp(output):
            yield f"the {'clamp' if needs_clamp(output) else output.defuzzifier.name} of '{output.name}'"
        if output.aggregation.name not in spellings.JFUZZYLOGIC_AGGREGATIONS.values():
            yield f"the aggregation '{output.aggregation.name}'"
    for name, term_name in repeated_constants(system):
        yield f"a way to keep '{term_name}' apart from an equal singleton of '{name}'"
    has_areas = any(output.reads == "area" for output in system.outputs)
    for base in system.rule_bases:
        if has_areas and base.implication.name not in ("min", "product"):
            yield f"the implication '{base.implication.name}'"
        for rule in base.rules:
            if not _standard_conjunction(rule, base):
                yield f"AND as {base.conjunction.name} with OR as {base.disjunction.name}"
            hedged = any(set(part.hedges) - {"not"} or len(part.hedges) > 1 for part in propositions(rule.condition))
            if hedged or any(c.hedges or c.strength_hedges for c in rule.conclusions):
                yield "hedges, or NOT in a conclusion"
            if reads_outputs(rule, system):
                yield f'an output in a condition, as in "{sentence(rule)}"'


def _standard_conjunction(rule: Rule, base: RuleBase) -> str | None:
    """The AND of the standard's pair of AND and OR under which a rule keeps its meaning, if there is such a pair."""
    used = connectives(rule.condition)
    fitting = [
        conjunction
        for conjunction, disjunction in _STANDARD_PAIRS.items()
        if (And not in used or conjunction == base.conjunction.name)
        and (Or not in used or disjunction == base.disjunction.name)
    ]
    return base.conjunction.name if base.conjunction.name in fitting else next(iter(fitting), None)


def _block(keyword: str, heading: str, statements: Iterable[str]) -> list[str]:
    closer = "END_VAR" if keyword.startswith("VAR") else f"END_{keyword}"
    return [f"{keyword} {heading}".rstrip(), *(f"    {statement}" for statement in statements), closer, ""]


def _range(ends: Range) -> str:
    return f"RANGE := ({number_text(ends[0])} .. {number_text(ends[1])});"


def _bracketed(condition: Condition) -> str:
    """A condition with brackets around every group, since jFuzzyLogic does not rank AND above OR."""
    if not isinstance(condition, And | Or):
        return phrase(condition)
    parts = (phrase(part) if isinstance(part, Is) else f"({_bracketed(part)})" for part in condition.operands)
    return (" and " if isinstance(condition, And) else " or ").join(parts)


def _norm_word(norm: Operator) -> str:
    return "UnboundedSum" if norm.name == "sum" else operator_word(norm, spellings.FCL_NORMS, "norm")


class _FclWriter:
    def __init__(self, system: FuzzySystem, dialect: _Dialect) -> None:
        self.system, self.dialect = system, dialect

    def lines(self) -> list[str]:
        system = self.system
        lines = [_NOTE] if self.dialect == "both" else []
        lines += [f"FUNCTION_BLOCK {_safe_name(system.name) or 'controller'}", ""]
        lines += _block("VAR_INPUT", "", map(self.declaration, system.inputs))
        lines += _block("VAR_OUTPUT", "", (f"{name} : REAL;" for name in system.writes))
        for variable in system.inputs:
            lines += self.variable("FUZZIFY", variable, [_range(variable.range)], [], [])
        for output in system.outputs:
            lines += self.defuzzify(output)
        blocks = list(self.fuzzylite_rule_blocks() if self.dialect == "fuzzylite" else self.standard_rule_blocks())
        # jFuzzyLogic keeps only the last of the blocks that share a name.
        names = unique([_safe_name(name) for name, _, _ in blocks], (f"rules{k + 1}" for k in range(len(blocks))))
        for name, (_, accumulation, statements) in zip(names, blocks, strict=True):
            if self.dialect == "jFuzzyLogic":
                lines += _block("RULEBLOCK", name, [accumulation, *statements])
            else:
                lines += _block("RULEBLOCK", f"{name} {accumulation}", statements)
        return [*lines, "END_FUNCTION_BLOCK"]

    def declaration(self, variable: Variable) -> str:
        needs_range = self.dialect == "jFuzzyLogic" and extent(variable.terms) != variable.range
        return f"{variable.name} : REAL;" + (f" {_range(variable.range)}" if needs_range else "")

    def variable(
        self, keyword: str, variable: Variable, only_fuzzylite: list[str], only_standard: list[str], common: list[str]
    ) -> list[str]:
        terms = [f"TERM {term.name} := {self.shape(term, variable)};" for term in variable.terms]
        if self.dialect == "both":
            comment = [*only_fuzzylite, " ".join(["% *)", *only_standard])]
            return _block(keyword, f"{variable.name} (*", comment + terms + common)
        own = only_fuzzylite if self.dialect == "fuzzylite" else only_standard
        return _block(keyword, variable.name, terms + common + own)

    def shape(self, term: Term, variable: Variable) -> str:
        if term.shape == "constant":
            return number_text(term.parameters[0])
        if term.shape == "points":
            corners = fuzzylite.with_distinct_points(term, variable).corners or ()
            return " ".join(f"({number_text(x)}, {number_text(degree)})" for x, degree in corners)
        if self.dialect == "fuzzylite":
            return fuzzylite.term_text(term, variable)
        term = replace(term, shape="sigmoid-excess") if term.shape == "sigmoid-difference" else term
        word, values = shape_words(term, spellings.JFUZZYLOGIC_SHAPES)
        return " ".join([word, *values])

    def defuzzify(self, output: Output) -> list[str]:
        default = number_text(output.fallback_value)
        only_fuzzylite, only_standard = [f"ACCU : {_norm_word(output.aggregation)};"], []
        common = [f"METHOD : {operator_word(output.defuzzifier, spellings.FCL_DEFUZZIFIERS, 'defuzzifier')};"]
        if output.fallback.hold:
            only_fuzzylite.append(f"DEFAULT := {default} | NC;")
            only_standard.append("DEFAULT := NC;")
            if output.fallback.value is not None and self.dialect != "fuzzylite":
                warn(f"'{output.name}' holds its last result, but the standard cannot state its first value, {default}")
        else:
            common.append(f"DEFAULT := {default};")
        if output.clamp:
            only_fuzzylite.append("LOCK : RANGE;")
        return self.variable("DEFUZZIFY", output, only_fuzzylite, only_standard, [*common, _range(output.range)])

    def fuzzylite_rule_blocks(self) -> Iterator[tuple[str, str, list[str]]]:
        """Each block's name, its ACCU statement (none in this dialect), and its other statements."""
        for base in self.system.rule_bases:
            norms = {"AND": base.conjunction, "OR": base.disjunction, "ACT": base.implication}
            statements = [f"{key} : {_norm_word(norm)};" for key, norm in norms.items()]
            rules = enumerate(fuzzylite.rule_texts(base, self.system), 1)
            yield base.name, "", statements + [f"RULE {position} : {text}" for position, text in rules]

    def standard_rule_blocks(self) -> Iterator[tuple[str, str, list[str]]]:
        """Each block's name, its ACCU statement, and its other statements.

        A block has one aggregation and one of the standard's pairs of AND and OR, so a rule base may need several.
        Each rule has one conclusion, since the tools separate and weigh several in different ways.
        """
        aggregations = {output.name: output.aggregation for output in self.system.outputs}
        for base in self.system.rule_bases:
            groups: dict[tuple[str, Operator], list[Rule]] = {}
            for rule in (part for whole in base.rules for part in split_conclusions(whole, base, self.system)):
                key = _standard_conjunction(rule, base) or "min", aggregations[rule.conclusions[0].variable]
                groups.setdefault(key, []).append(rule)
            # On a singleton every implication gives the same result.
            implication = "PROD" if base.implication.name == "product" else "MIN"
            for (conjunction, aggregation), rules in (groups or {("min", Operator("max")): []}).items():
                pair = RuleBase([], conjunction=conjunction, disjunction=_STANDARD_PAIRS[conjunction])
                statements = [f"AND : {_norm_word(pair.conjunction)};", f"OR : {_norm_word(pair.disjunction)};"]
                statements.append(f"ACT : {implication};")
                statements += (f"RULE {k} : {self.standard_rule(rule, pair)};" for k, rule in enumerate(rules, 1))
                accumulation = operator_word(aggregation, spellings.JFUZZYLOGIC_AGGREGATIONS, "aggregation")
                yield base.name, f"ACCU : {accumulation};", statements

    def standard_rule(self, rule: Rule, base: RuleBase) -> str:
        """A rule with its keywords in lower case. The standard allows either case, and fuzzylite only this one."""
        condition = _bracketed(without_negated_groups(rule.condition, base, self.system.reads[0]))
        weight = f" with {literal(rule.weight)}" if rule.weight != 1 else ""
        return f"if {condition} then {rule.conclusions[0].variable} is {rule.conclusions[0].term}{weight}"
