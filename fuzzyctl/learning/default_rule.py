"""A weak rule that always fires, for the parts of the ranges that no row visited.

A hole's fallback is a jump in the surface, which no integer form can follow within a small error. With this rule the
output moves smoothly to nearly the same value instead.
"""

from dataclasses import replace

import numpy as np

from fuzzyctl.engine import probe
from fuzzyctl.learning.data.outputs import centre_and_area
from fuzzyctl.learning.data.rows import tidy, unscaled
from fuzzyctl.learning.data.task import Task
from fuzzyctl.model import And, Conclusion, FuzzySystem, Rule, Term

_SHARE = 0.004
"""On nine rows in ten, the rule has at most this share in the output."""
_PROBED_ROWS = 500


def with_default_rule(system: FuzzySystem, task: Task) -> tuple[FuzzySystem, float]:
    """The `system` with a default rule for a `task`'s rows, and the output where only that rule fires.

    That output is the fallback, or the centre of the set nearest to it.
    """
    (output,), (*others, last) = system.outputs, system.rule_bases
    position = (output.fallback_value - output.offset) / output.scale
    if any(term.shape in ("linear", "formula") for term in output.terms):
        term = Term("default", "constant", tidy([position]))
        output = replace(output, terms=(*(other for other in output.terms if other.name != term.name), term))
    else:
        term = min(output.terms, key=lambda term: abs(centre_and_area(term, output)[0] - position))
    rows = unscaled(task.inputs, task.training.x[:, :: -(-len(task.training) // _PROBED_ROWS)])
    totals = probe(system, rows).strengths[system.name].sum(axis=1)
    usual = np.quantile(totals[totals > 0], 0.1) if totals.any() else 1.0
    rule = Rule(And(()), (Conclusion(output.name, term.name),), float(f"{_SHARE * min(usual, 1.0):.1g}"))
    covered = replace(system, outputs=(output,), rule_bases=(*others, replace(last, rules=(*last.rules, rule))))
    return covered, float(output.offset + output.scale * centre_and_area(term, output)[0])
