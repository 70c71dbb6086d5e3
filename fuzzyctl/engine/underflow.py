"""Rules whose strengths are all too small for a float.

Between narrow Gaussians every strength can underflow to 0, although the nearest rule clearly wins. Such a system is
fired in logarithms, and its strengths are raised together until the strongest is `FAINTEST`.
"""

import math
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from fuzzyctl.model import SHAPES, And, Condition, FuzzySystem, Is, Or, RuleBase, Term, propositions

FAINTEST = math.log(1e-200)

_POWERS = {"very": 2.0, "somewhat": 0.5, "cubed": 3.0, "cube-root": 1 / 3}
LOGARITHMIC_NORMS = {"min": np.minimum, "product": np.add, "max": np.maximum}
_TRIAL_POINTS = 256
_FAINT = -100.0
"""Wherever strengths underflow, they are below this logarithm far around, so a few trial points find it."""


def log_truth(condition: Condition, base: RuleBase, log_degree: Callable[[Is], Any], truth: Callable[..., Any]) -> Any:
    """The logarithm of the degree to which a `condition` of a rule `base` holds.

    `log_degree` gives that of a proposition without its hedges. `truth` gives a condition's plain degree.
    """
    if isinstance(condition, Is) and condition.term is not None and set(condition.hedges) <= set(_POWERS):
        return math.prod(_POWERS[hedge] for hedge in condition.hedges) * log_degree(condition)
    if isinstance(condition, And | Or) and condition.operands:
        norm = base.conjunction if isinstance(condition, And) else base.disjunction
        if norm.name in LOGARITHMIC_NORMS:
            parts = [log_truth(operand, base, log_degree, truth) for operand in condition.operands]
            return reduce(LOGARITHMIC_NORMS[norm.name], parts)
    return np.log(truth(condition, base))


def has_endless_tail(term: Term, hedges: Sequence[str] = ()) -> bool:
    """Whether a `term` with these `hedges` is above 0 everywhere once it is computed in logarithms."""
    shape = SHAPES.get(term.shape)
    return bool(shape and shape.log_degree and term.height > 0 and set(hedges) <= set(_POWERS))


def may_underflow(system: FuzzySystem) -> bool:
    """Whether the `system` has inputs at which all rules of an output are faint enough to need logarithms."""
    lowest = 0.0
    for variable in system.inputs:
        tails = [term for term in variable.terms if has_endless_tail(term)]
        lowest += min((term.log_degree(np.array(variable.range)).min() for term in tails), default=0.0)
    if 3 * lowest > FAINTEST or not _fires_in_any_order(system):
        return False
    # A third of the coordinates lie at an end of their range, where rules are often furthest away.
    shares = np.random.default_rng(0).uniform(-0.25, 1.25, (len(system.inputs), _TRIAL_POINTS)).clip(0, 1)
    points = {v.name: np.interp(share, (0, 1), v.range) for v, share in zip(system.inputs, shares, strict=True)}
    degrees = {(v.name, t.name): t.log_degree(points[v.name], points) for v in system.inputs for t in v.terms}
    strongest = {output.name: np.full(_TRIAL_POINTS, -np.inf) for output in system.outputs}
    for base in system.rule_bases:
        for rule in base.rules:
            strength = log_truth(rule.condition, base, lambda p: degrees[p.variable, p.term or ""], lambda *_: 1.0)
            for conclusion in rule.conclusions if rule.weight else ():
                strongest[conclusion.variable] = np.maximum(strongest[conclusion.variable], strength)
    return any(((logs < _FAINT) & (logs > -np.inf)).any() for logs in strongest.values())


def _fires_in_any_order(system: FuzzySystem) -> bool:
    """Whether no rule depends on another, through an activation method or by reading an output."""
    read = {proposition.variable for rule in system.rules for proposition in propositions(rule.condition)}
    return read <= set(system.reads) and all(base.activation.name == "general" for base in system.rule_bases)
