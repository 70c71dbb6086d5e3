"""FINEST (Tano, Oyama and Arnould 1996): the operators are fitted, as well as the sets and the consequents."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from fuzzyctl.learning.data.rows import tidy
from fuzzyctl.learning.data.task import Fitted, Task
from fuzzyctl.learning.methods.optimisers import Prior, levenberg_marquardt
from fuzzyctl.learning.methods.rule_table import RuleTable
from fuzzyctl.learning.methods.variants import OpenSystem, Variant, learner_space
from fuzzyctl.learning.methods.visited_cells import VisitedCells, partitioned, set_counts
from fuzzyctl.model import FuzzySystem, Operator, Output, Term
from fuzzyctl.parameters import ParameterSpace

_MAX_RULES = 1_000
_DEFAULT_RULES = 125
_AGGREGATIONS = ("max", "probabilistic-sum", "sum")
_ERROR_TO_BEAT = 0.95
"""Other operators must bring the squared error below this share of that with the controller's own."""
_PRODUCT_SHARES = {"min": 0.0, "product": 1.0}
"""The share of the product in the blend "min-product"."""


def train(
    task: Task,
    *,
    sets: int | Sequence[int] | None = None,
    rules: int | None = None,
    epochs: int = 40,
    patience: int = 10,
) -> Fitted:
    """Fit the AND, the sets and the consequents. From a controller, choose its other operators first.

    Args:
        task: What to fit.
        sets: The number of sets for every input, or for each.
        rules: The most rules.
        epochs: The most epochs.
        patience: Stop after this many epochs without a new best.
    """
    task.refuse_with_start(sets=sets, rules=rules)
    system = _best_operators(task, task.start, epochs) if task.start else _grid(task, sets, rules)
    first = Variant.at_start(OpenSystem(task, _space(system)))
    task.require_rows(len(first.values), "ask for fewer sets or rules")
    improve = partial(levenberg_marquardt, prior=_prior(first))
    system = _with_and(task.train("operators and sets", first, improve, epochs, patience=patience).system, _as_plain)
    base, (output,) = system.rule_bases[0], system.outputs
    found = {"conjunction": base.conjunction}
    found |= {"implication": base.implication} if _implication_matters(output) else {}
    found |= {"aggregation": output.aggregation} if _aggregation_matters(system) else {}
    task.notes.append(f"Operators: {'; '.join(f'{role} {_in_words(norm)}' for role, norm in found.items())}.")
    return Fitted(system, {role: {"name": o.name, "parameters": list(o.parameters)} for role, o in found.items()})


def _space(system: FuzzySystem) -> ParameterSpace:
    """The operators, the sets and any Sugeno consequents. Which set a rule concludes has no derivative."""
    space = learner_space(system, ["operators", "sets", "consequents"], free_conclusions=True)
    return learner_space(system, ["operators", "sets"]) if any(p.choices for p in space.parameters) else space


def _prior(first: Variant) -> Prior:
    """Sets and consequents are drawn to where they were, and operators are free."""
    spreads = [100.0 if parameter.kind == "operators" else 0.5 for parameter in first.open_system.space.parameters]
    return Prior(first.values, first.units * spreads)


def _implication_matters(output: Output) -> bool:
    """Whether the implication affects the result, which it does only where sets are integrated."""
    return output.reads == "area" and any(term.shape != "constant" for term in output.terms)


def _aggregation_matters(system: FuzzySystem) -> bool:
    """Whether the aggregation affects the result: where sets are integrated, or two rules conclude one set."""
    terms = [conclusion.term for rule in system.rules for conclusion in rule.conclusions]
    return _implication_matters(system.outputs[0]) or len(set(terms)) < len(terms)


def _best_operators(task: Task, start: FuzzySystem, epochs: int) -> FuzzySystem:
    """Fit the operators alone first, or the sets would bend to make up for them.

    AND has a parameter. Implication and aggregation are chosen among those that have exact forms.
    """
    (output,), start = start.outputs, _with_and(start, _as_blend)
    systems = [start]
    for implication in _PRODUCT_SHARES if _implication_matters(output) else [None]:
        bases = tuple(
            replace(base, implication=Operator(implication)) if implication else base for base in start.rule_bases
        )
        for aggregation in map(Operator, _AGGREGATIONS) if _aggregation_matters(start) else [output.aggregation]:
            systems.append(replace(start, outputs=(replace(output, aggregation=aggregation),), rule_bases=bases))
    variants = [_with_fitted_and(task, system, epochs) for system in dict.fromkeys(systems)]
    errors = np.array([np.mean(variant.errors(task.sample) ** 2) for variant in variants])
    errors[0] *= _ERROR_TO_BEAT
    return variants[errors.argmin()].system


def _with_fitted_and(task: Task, system: FuzzySystem, epochs: int) -> Variant:
    first = Variant.at_start(OpenSystem(task, learner_space(system, ["operators"])))
    return levenberg_marquardt(first, task.sample, epochs, lambda *_: True, prior=_prior(first))


def _grid(task: Task, sets: int | Sequence[int] | None, rules: int | None) -> FuzzySystem:
    """Triangles, and a constant for each rule. A small grid is complete; a large one has the cells that rows visit."""
    room = min(rules or _DEFAULT_RULES, len(task.training) // 4)
    counts = set_counts(
        task, sets, max(count for count in range(2, 8) if count == 2 or count ** len(task.inputs) <= room)
    )
    inputs, mean = partitioned(task.inputs, counts), float(task.training.y.mean())
    cells = VisitedCells.of(task, inputs, task.training)
    means = dict(zip(map(tuple, cells.table.cells.tolist()), cells.means(task.training.y), strict=True))
    if prod(counts) <= (rules or max(_DEFAULT_RULES, 2 * len(cells.table))) and prod(counts) <= _MAX_RULES:
        table = RuleTable.full(counts)
    else:
        table = cells.table[cells.kept(rules, _MAX_RULES)]
    constants = tidy(means.get(tuple(cell), mean) for cell in table.cells.tolist())
    terms = [Term(f"rule{r + 1}", "constant", (constant,)) for r, constant in enumerate(constants)]
    learned = table.rules(inputs, task.output.name, (term.name for term in terms))
    # A weighted mean reaches the target's extremes only if the constants may lie beyond them.
    output = task.output_variable(terms, range=(-1.5, 1.5))
    return task.system(inputs, output, learned, conjunction="min-product" if len(inputs) > 1 else "min")


def _with_and(system: FuzzySystem, change: Callable[[Operator], Operator]) -> FuzzySystem:
    return replace(system, rule_bases=tuple(replace(b, conjunction=change(b.conjunction)) for b in system.rule_bases))


def _as_blend(norm: Operator) -> Operator:
    """The same operator, with min and product written as the two ends of their blend."""
    return Operator("min-product", (_PRODUCT_SHARES[norm.name],)) if norm.name in _PRODUCT_SHARES else norm


def _as_plain(norm: Operator) -> Operator:
    """A blend that ends up at min or product gets that name, and with it the smaller forms in firmware."""
    ends = _PRODUCT_SHARES if norm.name == "min-product" else {}
    return next((Operator(name) for name, end in ends.items() if abs(norm.parameters[0] - end) < 0.005), norm)


def _in_words(norm: Operator) -> str:
    if norm.name == "min-product":
        return f"{1 - norm.parameters[0]:.3f} × min + {norm.parameters[0]:.3f} × product"
    return " with hardness ".join([norm.name, *(f"{value:.3g}" for value in norm.parameters)])
