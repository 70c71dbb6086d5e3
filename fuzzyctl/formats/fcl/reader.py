"""Reading the Fuzzy Control Language of IEC 61131-7, and the dialects of jFuzzyLogic and fuzzylite."""

import re
from collections.abc import Iterator
from pathlib import Path

from fuzzyctl.errors import FuzzyctlError, suggest
from fuzzyctl.files import PathLike
from fuzzyctl.formats.fcl.statements import DECLARATIONS, FclStatement, function_blocks
from fuzzyctl.formats.fcl.terms import parse_term
from fuzzyctl.formats.foreign import importing, spellings
from fuzzyctl.formats.foreign.drafts import RuleBaseDraft, VariableDraft, assemble
from fuzzyctl.formats.foreign.importing import flag, number, on_line
from fuzzyctl.formats.foreign.rewriting import aggregated_by_value, connectives
from fuzzyctl.formats.foreign.rules import RuleReader, check_rule_count
from fuzzyctl.formats.foreign.spellings import look_up_word
from fuzzyctl.formats.foreign.tools import warn
from fuzzyctl.formats.text import number_text
from fuzzyctl.model import And, Controller, FuzzySystem, Or, Rule, Term, propositions

_NORMS = spellings.FCL_NORMS | spellings.FLL_NORMS
_METHODS = spellings.FCL_DEFUZZIFIERS | {"MOM": "mean-of-maximum"}
_OPERATORS = {"AND": "conjunction", "OR": "disjunction", "ACT": "implication"}
# Naming one of AND and OR implies the other. jFuzzyLogic pairs Hamacher's product with Einstein's sum.
_OR_FOR_AND = spellings.DE_MORGAN | {"hamacher-product": "einstein-sum"}
_AND_FOR_OR = {disjunction: conjunction for conjunction, disjunction in _OR_FOR_AND.items()}
_DECLARATION = re.compile(
    r"""[\s;]*+(?:
        RANGE\s*+(?::=)?\s*+(?P<range>\([^()]*+\))
      | (?P<names>[\w.]++(?:\s*+,\s*+[\w.]++)*+)\s*+:?\s*+(?:L?REAL|U?[SDL]?INT)\b(?:\s*+:=\s*+(?P<start>[^\s;]++))?
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_WITH = re.compile(r"\bWITH\s++([^\s,]++)\s*+(?:,|AND\b)?", re.IGNORECASE)


def read(text: str, path: PathLike) -> Controller:
    """Several function blocks become one controller, in which signals of the same name are wired together."""
    blocks = function_blocks(text)
    check_rule_count(sum(len(rules.each("RULE")) for block in blocks for rules in block.each("RULEBLOCK")))
    names = importing.unique([block.text for block in blocks], [Path(path).stem] * len(blocks))
    systems = [_FclReader(block).system(name) for block, name in zip(blocks, names, strict=True)]
    outputs: dict[str, None] = {}
    for block, system in zip(blocks, systems, strict=True):
        for name in filter(outputs.__contains__, system.writes):
            raise FuzzyctlError(f"two function blocks write '{name}'", "Give each its own file.", line=block.line)
        outputs |= dict.fromkeys(system.writes)
    with on_line(blocks[-1].line):
        return Controller(names[0] if len(blocks) == 1 else Path(path).stem, systems, outputs=outputs)


def _range(text: str) -> list[float]:
    # A third dot is no decimal point: 0...100 does not end at 0.1.
    ends = re.split(r"\.{2,}", text.strip("() \t\n"))
    if len(ends) != 2:
        raise FuzzyctlError(f"'{text[:40]}' is not a range", "Write it like RANGE := (0 .. 10);")
    return [number(end.strip()) for end in ends]


class _FclReader:
    def __init__(self, block: FclStatement) -> None:
        self.block = block
        self.drafts: dict[str, list[VariableDraft]] = {keyword: [] for keyword in DECLARATIONS}
        #: Every declared name, with its value if it is a local constant.
        self.variables: dict[str, float | None] = {}
        ranges = [statement for part in block.each("FUZZIFY") for statement in part.each("RANGE")]
        #: Whether the file is in fuzzylite's dialect, the only one with `RANGE :=` in FUZZIFY.
        self.fuzzylite = any(statement.text.startswith((":", "=")) for statement in ranges)

    def system(self, name: str) -> FuzzySystem:
        for statement in self.block.each(*DECLARATIONS):
            self.declare(statement)
        inputs, outputs = self.drafts["VAR_INPUT"], self.drafts["VAR_OUTPUT"]
        self.read_variables(inputs, outputs)
        if not self.block.each("RULEBLOCK"):
            raise FuzzyctlError("the function block has no RULEBLOCK", "Add one.", line=self.block.line)
        rules, by_name = RuleReader(inputs, outputs), {output.name: output for output in outputs}
        bases = [base for part in self.block.each("RULEBLOCK") if (base := self.rule_block(part, rules, by_name))]
        for output in outputs:
            # jFuzzyLogic adds rules up where the file is silent; fuzzylite has no default.
            output.settings.setdefault("aggregation", None if self.fuzzylite else "sum")
            if self.fuzzylite and output.is_weighted:
                # fuzzylite weighs each rule separately, whatever ACCU says.
                output.settings["aggregation"] = "sum"
        with on_line(self.block.line):
            return aggregated_by_value(assemble(name, inputs, outputs, bases))

    def declare(self, block: FclStatement) -> None:
        drafts, start, line = self.drafts[block.keyword], 0, block.line
        while found := _DECLARATION.match(block.text, start):
            start, line = found.end(), line + found[0].count("\n")
            with on_line(line):
                if found["range"] and drafts:
                    drafts[-1].range, drafts[-1].range_line = _range(found["range"]), line
                for name in re.findall(r"[\w.]+", found["names"] or ""):
                    drafts.append(VariableDraft(name, line))
                    local = block.keyword == "VAR"
                    self.variables[name] = number(found["start"] or "0") if local else None
                    if found["start"] and block.keyword == "VAR_OUTPUT":
                        drafts[-1].default = number(found["start"])
        if stray := block.text[start:].lstrip("; \t\n"):
            raise FuzzyctlError(
                f"'{stray.splitlines()[0][:60]}' is not a declaration",
                "Write it like level : REAL; and close the list with END_VAR.",
                line=block.line + block.text.count("\n") - stray.count("\n"),
            )

    def read_variables(self, inputs: list[VariableDraft], outputs: list[VariableDraft]) -> None:
        """Fill in the variables from their FUZZIFY and DEFUZZIFY blocks."""
        sides = {"DEFUZZIFY": outputs, "FUZZIFY": inputs + outputs}
        known = {
            keyword: {draft.name.casefold(): draft for draft in drafts} | {draft.name: draft for draft in drafts}
            for keyword, drafts in sides.items()
        }
        for block in self.block.each(*sides):
            draft = known[block.keyword].get(block.text) or known[block.keyword].get(block.text.casefold())
            with on_line(block.line):
                if draft is None:
                    what = "VAR_OUTPUT" if block.keyword == "DEFUZZIFY" else "VAR_INPUT"
                    fix = suggest(block.text[:60], (draft.name for draft in sides[block.keyword]))
                    raise FuzzyctlError(f"'{block.text[:60]}' is not declared in {what}", fix)
                if draft.terms and block.each("TERM"):
                    raise FuzzyctlError(f"'{draft.name}' has its sets already", "Give each variable one list of sets.")
            if block.keyword == "DEFUZZIFY":
                draft.line = block.line
                draft.settings.setdefault("defuzzifier", "centroid")
            for statement in block.inside:
                with on_line(statement.line):
                    self.apply(draft, statement)
        for output in outputs:
            with on_line(output.line):
                if "defuzzifier" not in output.settings:
                    raise FuzzyctlError(f"the output '{output.name}' has no DEFUZZIFY block", "Add one.")
                if not self.fuzzylite:
                    output.terms = list(map(_lone_point_as_singleton, output.terms))
                method = output.settings["defuzzifier"]
                output.settings["defuzzifier"] = importing.defuzzifier_for(method, output.name, output.terms)
        for draft in inputs + outputs:
            draft.simplify()
            draft.make_set_names_unique()

    def apply(self, draft: VariableDraft, statement: FclStatement) -> None:
        value = statement.value
        match statement.keyword:
            case "TERM":
                name, shape = (*re.split(r":?=|:", statement.text, maxsplit=1), "")[:2]
                term = parse_term(name.strip(), shape.strip(), self.variables, fuzzylite=self.fuzzylite)
                draft.add(term, statement.line)
            case "RANGE":
                draft.range, draft.range_line = _range(value), statement.line
            case "ENABLED":
                draft.enabled = flag(value)
            case "METHOD":
                draft.settings["defuzzifier"] = look_up_word(value, _METHODS, "a METHOD")
            case "ACCU":
                draft.settings["aggregation"] = self.accumulation(value)
            case "DEFAULT":
                for word in map(str.strip, value.split("|")):
                    draft.hold |= word.upper() == "NC"
                    draft.default = draft.default if word.upper() == "NC" else number(word)
            case "LOCK":
                locks = {"RANGE": "clamp", "PREVIOUS": "hold", "VALID": "hold"}
                locked = {look_up_word(word.strip(), locks, "a LOCK") for word in value.split("|")}
                draft.settings["clamp"] = "clamp" in locked
                draft.hold |= "hold" in locked

    def accumulation(self, word: str) -> str:
        """The standard's NSUM divides the whole sum by its peak, which gives the same output as the sum itself."""
        if word.upper() == "NSUM" and not self.fuzzylite:
            warn("NSUM is read as the standard defines it. jFuzzyLogic computes BSUM in its place")
            return "sum"
        return look_up_word(word, _NORMS, "an ACCU method")

    def rule_block(
        self, block: FclStatement, rules: RuleReader, outputs: dict[str, VariableDraft]
    ) -> RuleBaseDraft | None:
        base = RuleBaseDraft(block.text, block.line)
        for statement in block.inside:
            with on_line(statement.line):
                if statement.keyword == "RULE":
                    for rule in self.rules(statement, rules):
                        base.add(rule, statement.line)
                elif statement.keyword in _OPERATORS:
                    base.set_operator(
                        _OPERATORS[statement.keyword], look_up_word(statement.value, _NORMS, "a norm"), statement.line
                    )
                elif statement.keyword == "ENABLED" and not flag(statement.value):
                    warn(f"the rule block on line {block.line} is disabled, so it is left out")
                    return None
        if not self.fuzzylite:
            _warn_of_unpaired_norms(base)
        base.operators.setdefault("conjunction", _AND_FOR_OR.get(base.operators.get("disjunction", ""), "min"))
        base.operators.setdefault("disjunction", _OR_FOR_AND.get(base.operators["conjunction"]))
        for rule, line in zip(base.rules, base.rule_lines, strict=True):
            if not self.fuzzylite and any(part.variable in outputs for part in propositions(rule.condition)):
                fix = "Tools differ on what that means. Make it an input of a second FUNCTION_BLOCK."
                raise FuzzyctlError("the rule's condition names an output", fix, line=line)
        concluded = {conclusion.variable for rule in base.rules for conclusion in rule.conclusions}
        for statement in block.each("ACCU"):
            with on_line(statement.line):
                method = self.accumulation(statement.value)
                for name in sorted(concluded & outputs.keys()):
                    if outputs[name].settings.setdefault("aggregation", method) != method:
                        raise FuzzyctlError(f"'{name}' has two different ACCU methods", "Choose one.")
        return base

    def rules(self, statement: FclStatement, reader: RuleReader) -> Iterator[Rule | None]:
        """A WITH after the last conclusion alone weighs the whole rule; otherwise each weighs its own conclusion."""
        text = " ".join(re.sub(r"\A(?!IF\b)[\w.]*+\s*+:?", "", statement.text, flags=re.IGNORECASE).split())
        condition, then, rest = (*re.split(r"\b(THEN)\b", text, maxsplit=1, flags=re.IGNORECASE), "", "")[:3]
        if not self.fuzzylite and _or_precedes_and(condition):
            warn(
                f"the rule on line {statement.line} is read with AND before OR, as the standard says; "
                "jFuzzyLogic reads it from left to right. Brackets would make them agree"
            )
        *weighed, last = _WITH.split(rest.replace("(", " ").replace(")", " ").strip())
        groups = list(zip(weighed[::2], map(self.weight, weighed[1::2]), strict=True))
        if len(groups) > 1 or (groups and last):
            groups = [part for conclusions, weight in groups for part in _last_weighed(conclusions, weight)]
        for conclusions, weight in groups + ([(last, "")] if last or not groups else []):
            yield reader.read(f"{condition}{then} {conclusions}{weight}")

    def weight(self, word: str) -> str:
        value = self.variables[word] if word in self.variables else number(word)
        if value is None:
            raise FuzzyctlError(f"the rule's weight is the variable '{word}'", "Give a number: weights are fixed.")
        return f" with {number_text(value)}"


def _warn_of_unpaired_norms(base: RuleBaseDraft) -> None:
    """In jFuzzyLogic an AND or OR statement sets both norms, so the later one overrides the earlier."""
    stated = [key for key in base.operators if key in ("conjunction", "disjunction")]
    if len(stated) == 2 and _OR_FOR_AND.get(base.operators["conjunction"]) != base.operators["disjunction"]:
        first, second, connective = ("AND", "OR", And) if stated[0] == "conjunction" else ("OR", "AND", Or)
        if any(connective in connectives(rule.condition) for rule in base.rules):
            warn(
                f"the {first} on line {base.operator_lines[stated[0]]} is read as it is stated. "
                f"jFuzzyLogic replaces it with the partner of the {second} that follows"
            )


def _lone_point_as_singleton(term: Term) -> Term:
    """An output's `(80, 1)` means the value 80, not a degree of 1 over the whole range."""
    is_lone = term.shape == "points" and term.parameters[1:] == (1.0,)
    return Term(term.name, "constant", term.parameters[:1]) if is_lone else term


def _last_weighed(conclusions: str, weight: str) -> list[tuple[str, str]]:
    """The conclusions with their weights, when this weight belongs only to the last of them."""
    others, _, last = conclusions.rpartition(",")
    return [(others, ""), (last, weight)] if others else [(last, weight)]


def _or_precedes_and(condition: str) -> bool:
    """Whether an AND follows an OR within one pair of brackets."""
    after_or = [False]
    for word in re.findall(r"[()]|\b(?:AND|OR)\b", condition.upper()):
        if word == "AND" and after_or[-1]:
            return True
        if word == "(":
            after_or.append(False)
        elif word == ")" and len(after_or) > 1:
            after_or.pop()
        after_or[-1] |= word == "OR"
    return False
