"""Reading fuzzylite's .fll files, of any version."""

from dataclasses import replace
from pathlib import Path

from fuzzyctl.errors import FuzzyctlError, suggest
from fuzzyctl.files import PathLike
from fuzzyctl.formats.foreign import importing, spellings
from fuzzyctl.formats.foreign.drafts import RuleBaseDraft, VariableDraft, assemble
from fuzzyctl.formats.foreign.importing import flag, number, numbers, on_line
from fuzzyctl.formats.foreign.rewriting import aggregated_values
from fuzzyctl.formats.foreign.rules import RuleReader, check_rule_count
from fuzzyctl.formats.foreign.spellings import look_up_word
from fuzzyctl.formats.foreign.tools import warn
from fuzzyctl.model import Controller, Operator, Term

_SECTIONS = ("Engine", "InputVariable", "OutputVariable", "RuleBlock")
_VARIABLE_KEYS = ("enabled", "range", "lock-range", "term")
_OUTPUT_KEYS = (*_VARIABLE_KEYS, "aggregation", "defuzzifier", "default", "lock-previous")
_BLOCK_KEYS = ("enabled", "conjunction", "disjunction", "implication", "activation", "rule")
_OLD_KEYS = {"accumulation": "aggregation", "lock-valid": "lock-previous", "lock-value-in-range": "lock-range"}

_Entry = tuple[int, str, str]
"""The line number, key and value of one line."""


def read(text: str, path: PathLike) -> Controller:
    sections = _sections(text)
    inputs = [_variable(entries, _VARIABLE_KEYS) for entries in sections["inputvariable"]]
    outputs = [_variable(entries, _OUTPUT_KEYS) for entries in sections["outputvariable"]]
    if not sections["ruleblock"]:
        raise FuzzyctlError(
            "the file has no RuleBlock",
            "Add one. The file may have been cut short.",
            line=text.rstrip().count("\n") + 1,
        )
    check_rule_count(sum(key == "rule" for entries in sections["ruleblock"] for _, key, _ in entries))
    rules = RuleReader(inputs, outputs)
    bases = [base for entries in sections["ruleblock"] if (base := _rule_block(entries, rules))]
    for output in outputs:
        _pad_linear_terms(output, len(inputs))
    (_, _, name), *stated = sections["engine"][0] if sections["engine"] else [(1, "engine", "")]
    for entry in stated:
        _check_key(entry, ())
    system = assemble(name or Path(path).stem, inputs, outputs, bases)
    for output_name in sorted({variable for variable, _ in aggregated_values(system)}):
        warn(
            f"the rules on one term of '{output_name}' are aggregated first, as in pyfuzzylite 8. "
            "fuzzylite 6 weighs each rule separately: for that, state 'aggregation: none'"
        )
    return Controller(system.name, [system], description=next((value for _, _, value in stated), ""))


def _sections(text: str) -> dict[str, list[list[_Entry]]]:
    """The sections of each kind. A section's first entry is its heading."""
    sections: dict[str, list[list[_Entry]]] = {kind.lower(): [] for kind in _SECTIONS}
    entries: list[_Entry] | None = None
    for line, raw in enumerate(text.split("\n"), 1):
        row = raw.partition("#")[0].strip()
        word, colon, value = row.partition(":")
        key = word.strip().lower()
        if colon and key in sections:
            if key == "engine" and sections[key]:
                raise FuzzyctlError("the file has a second Engine", "Give each its own file.", line=line)
            entries = []
            sections[key].append(entries)
        if row and (entries is None or not colon):
            fix = "Write lines like 'InputVariable: level' and 'range: 0 10'."
            raise FuzzyctlError(f"'{row[:60]}' is not a setting of a section", fix, line=line)
        if row and entries is not None:
            entries.append((line, _OLD_KEYS.get(key, key), value.strip()))
    return sections


def _check_key(entry: _Entry, known: tuple[str, ...]) -> None:
    line, key, _ = entry
    if key not in (*known, "description"):
        fix = suggest(key[:40], (*known, "description", *_SECTIONS))
        raise FuzzyctlError(f"'{key[:40]}' is not a key of this section", fix, line=line)


def _norm(value: str) -> str | None:
    return look_up_word(value or "none", {**spellings.FLL_NORMS, "none": None}, "a norm")


def _variable(entries: list[_Entry], known: tuple[str, ...]) -> VariableDraft:
    draft = VariableDraft(entries[0][2], entries[0][0])
    defuzzifier: _Entry = (draft.line, "defuzzifier", "none")
    for entry in entries[1:]:
        _check_key(entry, known)
        line, key, value = entry
        with on_line(line):
            match key:
                case "term":
                    draft.add(_term(value, is_input=known is _VARIABLE_KEYS), line)
                case "range":
                    draft.range, draft.range_line = numbers(value), line
                case "enabled":
                    draft.enabled = flag(value)
                case "lock-range":
                    draft.settings["clamp"] = flag(value)
                case "lock-previous":
                    draft.hold = flag(value)
                case "default":
                    draft.default = number(value)
                case "aggregation":
                    draft.settings["aggregation"] = _norm(value)
                case "defuzzifier":
                    defuzzifier = entry
    draft.make_set_names_unique()
    if known is _OUTPUT_KEYS:
        with on_line(defuzzifier[0]):
            draft.settings["defuzzifier"] = _defuzzifier(draft, *(defuzzifier[2].split() or ["none"])[:2])
    return draft


def _defuzzifier(output: VariableDraft, word: str, detail: str = "") -> str:
    """The model's name for a defuzzifier. `detail` is the kind of weighted output, or a resolution, which we ignore."""
    if word.lower() == "none":
        raise FuzzyctlError(f"'{output.name}' has no defuzzifier", "Add one, like 'defuzzifier: Centroid'.")
    method = look_up_word(word, spellings.FLL_DEFUZZIFIERS, "a defuzzifier")
    return importing.defuzzifier_for(method, output.name, output.terms, inverts=detail.lower() != "takagisugeno")


def _term(text: str, *, is_input: bool) -> Term:
    name, word, rest = (*text.split(maxsplit=2), "", "", "")[:3]
    if not word:
        raise FuzzyctlError("the term has no shape", "Write it like 'term: low Triangle 0 1 2'.")
    term = importing.fuzzylite_term(name, word, rest)
    if is_input and term.shape == "constant":
        # Here the number is the degree everywhere, not a singleton's place.
        return Term(name, "points", (0.0, *term.parameters))
    return term


def _pad_linear_terms(output: VariableDraft, inputs: int) -> None:
    """Add a constant of 0 to each linear term that has none, as fuzzylite allows."""
    for position, term in enumerate(output.terms):
        if term.shape == "linear" and len(term.parameters) == inputs:
            output.terms[position] = replace(term, parameters=(*term.parameters, 0.0))


def _rule_block(entries: list[_Entry], rules: RuleReader) -> RuleBaseDraft | None:
    base, enabled = RuleBaseDraft(entries[0][2], entries[0][0]), True
    for entry in entries[1:]:
        _check_key(entry, _BLOCK_KEYS)
        line, key, value = entry
        with on_line(line):
            if key == "rule":
                base.add(rules.read(value), line)
            elif key == "enabled":
                enabled = flag(value)
            elif key == "activation" and value.lower() not in map(str.lower, (*spellings.FLL_NORMS, "none", "")):
                base.set_operator(key, _activation(value), line)
            elif key != "description" and (norm := _norm(value)):
                # Before version 6, "activation" was the implication.
                base.set_operator("implication" if key == "activation" else key, norm, line)
    if not enabled:
        warn(f"the rule block on line {base.line} is disabled, so it is left out")
    return base if enabled else None


def _activation(text: str) -> Operator:
    words = text.split()
    count = 2 if words[0].lower() == "threshold" else 1
    name = look_up_word(" ".join(words[:count]), spellings.FLL_ACTIVATIONS, "an activation method")
    return Operator(name, tuple(map(number, words[count:])))
