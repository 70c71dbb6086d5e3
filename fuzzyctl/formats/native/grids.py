r"""Reading and writing rule grids, which are aligned text.

    error \ change  N   Z   P
    N               NB  NS  Z
    Z               NS  Z   PS
    P               Z   PS  -

The inputs before the backslash label the rows, and the one after it the columns. `-` is no rule.
"""

import re
from collections.abc import Iterator, Sequence

from fuzzyctl.display import aligned
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import And, Conclusion, Is, Rule

NO_RULE = "-"
_LABEL = re.compile(r'[^\s\\#"\'\x00-\x1f\x7f]+')


def parse_grid(text: str, output: str) -> Iterator[tuple[int, Rule]]:
    """Each rule with the number of its line in the text. Lines count from 0, both here and in an error."""
    rows = [(n, row) for n, raw in enumerate(text.split("\n")) if (row := raw.partition("#")[0].strip())]
    first, header = rows[0] if rows else (0, "")
    before, _, after = header.partition("\\")
    row_inputs, across = before.split(), after.split()
    if len(across) < 2:
        fix = "Begin it like: error \\ change  NB ZO PB, and put the grid in ''' quotes."
        raise FuzzyctlError("the rule grid has no header", fix, line=first)
    columns = [Is(across[0], label) for label in across[1:]]
    for line, row in rows[1:]:
        words = row.split()
        cells = words[len(row_inputs) :]
        if len(cells) != len(columns):
            raise FuzzyctlError(
                f"a row of the rule grid has {len(cells)} cells",
                f"Give the row's set of {' and '.join(row_inputs)}, then {len(columns)} cells, with - for no rule.",
                line=line,
            )
        labels = tuple(Is(name, label) for name, label in zip(row_inputs, words, strict=False))
        for column, cell in zip(columns, cells, strict=True):
            if cell != NO_RULE:
                yield line, Rule(And((*labels, column)) if labels else column, (Conclusion(output, cell),))


def grid_text(rules: Sequence[Rule]) -> str | None:
    """The grid that reads back as exactly these rules, if there is one and it is at least half full."""
    table: dict[tuple[str, ...], dict[str, str]] = {}
    names: list[str] = []
    for rule in rules:
        parts = rule.condition.operands if isinstance(rule.condition, And) else ()
        plain = [(part.variable, part.term) for part in parts if isinstance(part, Is) and part.term]
        if len(plain) < 2:
            return None
        names = [name for name, _ in plain]
        table.setdefault(tuple(label for _, label in plain[:-1]), {})[plain[-1][1]] = rule.conclusions[0].term
    columns = list(dict.fromkeys(label for row in sorted(table.values(), key=len, reverse=True) for label in row))
    if len(rules) < 4 or 2 * len(rules) < len(table) * len(columns) or {len(row) for row in table} != {len(names) - 1}:
        return None
    body = [[*labels, *(row.get(column, NO_RULE) for column in columns)] for labels, row in table.items()]
    if not all(_LABEL.fullmatch(word) for word in {*names, *columns, *(word for row in body for word in row)}):
        return None
    corner = len(names) - 1
    header = [*names[: corner - 1], f"{names[-2]} \\ {names[-1]}", *columns]
    text = aligned([header, *body])
    same = [rule for _, rule in parse_grid(text, rules[0].conclusions[0].variable)] == list(rules)
    return text if same else None
