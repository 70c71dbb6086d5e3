"""Cutting an .fcl file into blocks of statements. A keyword starts a statement, since fuzzylite omits the `;`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, pairwise

from fuzzyctl.errors import FuzzyctlError

_COMMENT = re.compile(r"\(\*.*?(?:\*\)|\Z)|/\*.*?(?:\*/|\Z)|(?://|\#)[^\n]*", re.DOTALL)
# FFLL declares without a colon, and states the range in a comment.
_FFLL_RANGE = re.compile(r"(\w[ \t]++REAL[ \t]*+;[ \t]*+)\(\*[ \t]*+(RANGE[ \t]*+\([^()\n]*+\))[ \t]*+\*\)", re.I)
# Our own files state an input's range in a comment that fuzzylite reads: see the writer.
_COMMENTED_RANGE = re.compile(r"\(\*(\s++RANGE) := (\([^()\n]*+\);\s++)% \*\)")
_START = re.compile(
    r"""\b(?=[ADEFLMORTV])(?:
      (?P<whole>VAR_INPUT|VAR_OUTPUT|VAR(?=\s++\w++\s*+[:,]|\s++END_VAR)|OPTIONS?(?=[ \t]*+\n|\s++PRAGMA\b))\b
      (?P<inside>.*?)(?:(?P<closed>END_VAR|END_OPTIONS?)\b|\Z)
    | (?P<word>
        (?:END_)?(?:FUNCTION_BLOCK|FUZZIFY|DEFUZZIFY|RULEBLOCK)\b
      | RULE(?=\s*+\d[\w.]*+\s*+(?::|IF\b)|\s++\w++\s*+:\s*+IF\b|\s*+:|\s++IF\b)
      | TERM(?=\s++[^\s:=]{1,200}+\s*+[:=])
      | (?:METHOD|ACCUM?|ACT|AND|OR|LOCK|ENABLED|DEFAULT|RANGE)(?=\s*+[:=])
      | RANGE(?=\s*+\()
    ))""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_CONTENTS = {
    "FUZZIFY": ("TERM", "RANGE", "ENABLED"),
    "DEFUZZIFY": ("TERM", "RANGE", "ENABLED", "METHOD", "ACCU", "DEFAULT", "LOCK"),
    "RULEBLOCK": ("RULE", "AND", "OR", "ACT", "ACCU", "ENABLED"),
}
DECLARATIONS = ("VAR_INPUT", "VAR_OUTPUT", "VAR")


@dataclass
class FclStatement:
    """A keyword in capitals with the text after it. One that opens a block has the block's statements."""

    keyword: str
    text: str
    line: int
    inside: list["FclStatement"] = field(default_factory=list)

    def each(self, *keywords: str) -> list["FclStatement"]:
        return [statement for statement in self.inside if statement.keyword in keywords]

    @property
    def value(self) -> str:
        """The text of a setting, after its `:` or `:=`."""
        return self.text.lstrip(":= \t\n")


def function_blocks(text: str) -> list[FclStatement]:
    """The function blocks of a file, each with its statements inside it."""
    blocks: list[FclStatement] = []
    open_blocks: list[FclStatement] = []
    text = _COMMENTED_RANGE.sub(r"\1\2", _FFLL_RANGE.sub(r"\1\2", text))
    for statement in _statements(_COMMENT.sub(lambda comment: " " + "\n" * comment[0].count("\n"), text)):
        keyword, within = statement.keyword, open_blocks[-1].keyword if open_blocks else ""
        if keyword == f"END_{within}":
            open_blocks.pop()
            continue
        allowed = (
            _CONTENTS.get(within, (*_CONTENTS, *DECLARATIONS, "OPTION", "OPTIONS")) if within else ("FUNCTION_BLOCK",)
        )
        if keyword not in allowed:
            fix = f"Move it, or put END_{within} before it." if within else "Put FUNCTION_BLOCK before it."
            raise FuzzyctlError(f"{keyword} does not belong here", fix, line=statement.line)
        (open_blocks[-1].inside if open_blocks else blocks).append(statement)
        if keyword in (*_CONTENTS, "FUNCTION_BLOCK"):
            open_blocks.append(statement)
    if open_blocks:
        raise _cut_short(open_blocks[-1])
    if not blocks:
        raise FuzzyctlError("the file has no FUNCTION_BLOCK", "Give a file in the Fuzzy Control Language.", line=1)
    return blocks


def _cut_short(block: FclStatement) -> FuzzyctlError:
    closer = "END_VAR" if block.keyword in DECLARATIONS else f"END_{block.keyword}"
    return FuzzyctlError(
        f"this {block.keyword} has no {closer}", "Add it. The file may have been cut short.", line=block.line
    )


def _statements(text: str) -> Iterator[FclStatement]:
    line, counted = 1, 0
    starts = list(_statement_starts(text))
    _check_empty(text[: starts[0].start()] if starts else "", 1)
    for found, following in pairwise(chain(starts, [None])):
        assert found
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        after = text[found.end() : following.start() if following else len(text)]
        keyword = (found["word"] or found["whole"]).upper().replace("ACCUM", "ACCU")
        if found["whole"]:
            statement, rest = FclStatement(keyword, found["inside"], line), after
            if not found["closed"]:
                raise _cut_short(statement)
        elif keyword.startswith("END_"):
            statement, rest = FclStatement(keyword, "", line), after
        else:
            # A block's name ends with its line, which need not be the keyword's.
            body, _, rest = after.lstrip().partition("\n" if keyword in (*_CONTENTS, "FUNCTION_BLOCK") else ";")
            statement = FclStatement(keyword, body.strip().rstrip("; \t"), line)
        if rest.strip("; \t\n"):
            _check_empty(rest, line + (found[0] + after).count("\n") - rest.count("\n"))
        yield statement


def _statement_starts(text: str) -> Iterator[re.Match[str]]:
    """The keywords that start statements. A set that is named like one, as in `TERM default := …`, starts none."""
    previous = None
    for found in _START.finditer(text):
        named = previous and previous[0].upper() == "TERM" and text[previous.end() : found.start()].isspace()
        if not named:
            yield found
        previous = found


def _check_empty(text: str, line: int) -> None:
    if stray := text.lstrip("; \t\n\x1a\xa0"):
        raise FuzzyctlError(
            f"'{stray.splitlines()[0][:60]}' is not a statement",
            "Check its keyword, or put it in a (* comment *).",
            line=line + text.count("\n") - stray.count("\n"),
        )
