"""FINEST (Tano, Oyama and Arnould 1996): the operators are fitted, as well as the sets and the consequents."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.learning.data.rows import Rows, tidy
from fuzzyctl.learning.data.task import Fitted, Report, Task
from fuzzyctl.learning.methods.cells import Cells, partitioned, set_counts
from fuzzyctl.learning.methods.knobs import Bench, Knob, Setting, set_knobs
from fuzzyctl.learning.methods.optimisers import Prior, levenberg_marquardt
from fuzzyctl.learning.methods.rule_table import RuleTable
from fuzzyctl.model import FuzzySystem, Operator, Output, Term

_MAX_RULES = 1_000
_DEFAULT_RULES = 125
_AGGREGATIONS = ("max", "probabilistic-sum", "sum")
_INCUMBENT = 0.95
"""Other operators must bring the squared error below this share of that with the controller's own."""
_NUDGE = 1e-6
_ENDS = {"min": 0.0, "product": 1.0}
"""The share of the product in the blend "min-product"."""


def train(
    task: Task,
    *,
    sets: int | Sequence[int] | None = None,
    rules: int | None = None,
    epochs: int = 40,
    patience: int = 10,
) -> Fitted:
    task.refuse_with_start(sets=sets, rules=rules)
    system = _best_operators(task, task.start, epochs) if task.start else _grid(task, sets, rules)
    knobs = [*_operator_knobs(system), *set_knobs(system)]
    task.require_rows(len(knobs), "ask for fewer sets or rules")
    setting = Setting.at_rest(task, system, knobs)
    improve = partial(_improve, prior=_prior(knobs))
    system = _without_idle_blends(task.train("operators and sets", setting, improve, epochs, patience=patience).system)
    base, (output,) = system.rule_bases[0], system.outputs
    found = {"conjunction": base.conjunction}
    found |= {"implication": base.implication} if _implies(output) else {}
    found |= {"aggregation": output.aggregation} if _merges(system) else {}
    task.notes.append(f"Operators: {'; '.join(f'{role} {_in_words(norm)}' for role, norm in found.items())}.")
    return Fitted(system, {role: {"name": o.name, "parameters": list(o.parameters)} for role, o in found.items()})


def _prior(knobs: Sequence[Knob]) -> Prior:
    """Sets and consequents are drawn to where they were, and operators are free."""
    return Prior(np.zeros(len(knobs)), np.array([100.0 if "rule_bases" in k.addresses[0] else 0.5 for k in knobs]))


def _implies(output: Output) -> bool:
    """Implication shapes the result only where sets are integrated."""
    return output.reads == "area" and any(term.shape != "constant" for term in output.terms)


def _merges(system: FuzzySystem) -> bool:
    """Aggregation shapes it there too, and wherever two rules conclude one set."""
    terms = [conclusion.term for rule in system.rules for conclusion in rule.conclusions]
    return _implies(system.outputs[0]) or len(set(terms)) < len(terms)


def _best_operators(task: Task, start: FuzzySystem, epochs: int) -> FuzzySystem:
    """Fit the operators alone first, or the sets would bend to make up for them.

    AND has a parameter. Implication and aggregation are chosen among those that have exact forms.
    """
    (output,), start = start.outputs, _with_blends(start)
    systems = [start]
    for implication in _ENDS if _implies(output) else [None]:
        bases = tuple(
            replace(base, implication=Operator(implication)) if implication else base for base in start.rule_bases
        )
        for aggregation in map(Operator, _AGGREGATIONS) if _merges(start) else [output.aggregation]:
            systems.append(replace(start, outputs=(replace(output, aggregation=aggregation),), rule_bases=bases))
    settings = [_with_fitted_and(task, system, epochs) for system in dict.fromkeys(systems)]
    errors = np.array([np.mean(setting.errors(task.sample) ** 2) for setting in settings])
    errors[0] *= _INCUMBENT
    return settings[errors.argmin()].system


def _with_fitted_and(task: Task, system: FuzzySystem, epochs: int) -> Setting:
    knobs = list(_operator_knobs(system))
    steps = [Setting.at_rest(task, system, knobs)]

    def keep(setting: Setting, _: float) -> bool:
        steps.append(setting)
        return True

    _improve(steps[0], task.sample, epochs if knobs else 0, keep, prior=_prior(knobs))
    return steps[-1]


def _grid(task: Task, sets: int | Sequence[int] | None, rules: int | None) -> FuzzySystem:
    """Triangles, and a constant for each rule. A small grid is complete; a large one has the cells that rows visit."""
    room = min(rules or _DEFAULT_RULES, len(task.training) // 4)
    counts = set_counts(
        task, sets, max(count for count in range(2, 8) if count == 2 or count ** len(task.inputs) <= room)
    )
    inputs, mean = partitioned(task.inputs, counts), float(task.training.y.mean())
    cells = Cells.visited(task, inputs, task.training)
    means = dict(zip(map(tuple, cells.table.cells.tolist()), cells.means(task.training.y), strict=True))
    if prod(counts) <= (rules or max(_DEFAULT_RULES, 2 * len(cells.table))) and prod(counts) <= _MAX_RULES:
        table = RuleTable.full(counts)
    else:
        table = cells.table[cells.kept(rules, _MAX_RULES)]
    constants = tidy(means.get(tuple(cell), mean) for cell in table.cells.tolist())
    terms = [Term(f"rule{r + 1}", "constant", (constant,)) for r, constant in enumerate(constants)]
    learned = table.rules(inputs, task.output.name, (term.name for term in terms))
    # A weighted mean reaches the target's extremes only if the constants may lie beyond them.
    return task.system(
        inputs,
        task.concluding(terms, range=(-1.5, 1.5)),
        learned,
        conjunction="min-product" if len(inputs) > 1 else "min",
    )


def _with_blends(system: FuzzySystem) -> FuzzySystem:
    """The same map, with min and product written as the two ends of their blend."""

    def blended(norm: Operator) -> Operator:
        return Operator("min-product", (_ENDS[norm.name],)) if norm.name in _ENDS else norm

    return replace(system, rule_bases=tuple(replace(b, conjunction=blended(b.conjunction)) for b in system.rule_bases))


def _without_idle_blends(system: FuzzySystem) -> FuzzySystem:
    """A blend that ends up at min or product gets that name, and with it the smaller forms in firmware."""

    def plain(norm: Operator) -> Operator:
        ends = _ENDS if norm.name == "min-product" else {}
        return next((Operator(name) for name, end in ends.items() if abs(norm.parameters[0] - end) < 0.005), norm)

    return replace(system, rule_bases=tuple(replace(b, conjunction=plain(b.conjunction)) for b in system.rule_bases))


def _operator_knobs(system: FuzzySystem) -> Iterator[Knob]:
    for b, base in enumerate(system.rule_bases):
        norm, address = base.conjunction, ("blocks", 0, "rule_bases", b, "conjunction", "parameters", 0)
        if norm.name == "min-product":
            yield Knob((address,), 1.0, -norm.parameters[0], 1 - norm.parameters[0])
        elif norm.name == "softmin":
            yield Knob((address,), norm.parameters[0], -0.95, 20.0)


def _in_words(norm: Operator) -> str:
    if norm.name == "min-product":
        return f"{1 - norm.parameters[0]:.3f} × min + {norm.parameters[0]:.3f} × product"
    return " with hardness ".join([norm.name, *(f"{value:.3g}" for value in norm.parameters)])


def normal_equations(setting: Setting, rows: Rows) -> tuple[Floats, Floats]:
    """JᵀJ and Jᵀe, with J from the engine by differences: that serves every shape, operator and defuzzifier."""
    nudges = np.where(setting.turns + _NUDGE > setting.console.bounds[1], -_NUDGE, _NUDGE)
    steppers = [setting.console.stepper(setting.turns + nudge) for nudge in np.diag(nudges)]

    def sums(part: Rows) -> tuple[Floats, Floats]:
        bench = Bench(setting.task, part)
        errors = bench.errors(setting.stepper)
        jacobian = (errors - np.array([bench.errors(stepper) for stepper in steppers])) / nudges[:, None]
        return jacobian @ jacobian.T, jacobian @ errors

    matrix, right = rows.total(sums, len(steppers))
    return matrix, right


def _improve(setting: Setting, rows: Rows, steps: int, report: Report[Setting], *, prior: Prior) -> None:
    levenberg_marquardt(
        lambda turns: replace(setting, turns=turns).errors(rows),
        lambda turns: normal_equations(replace(setting, turns=turns), rows),
        setting.turns,
        setting.console.bounds,
        prior,
        steps,
        lambda turns, error: report(replace(setting, turns=turns), error),
    )
