"""The five-layer Mamdani network: a weight on each rule is learned, and rules whose weight fades are dropped.

The gradient is written out by hand, over only the rules that fire on each row. The compiler's derivative visits every
rule on every row, which takes about three times as long with 380 candidate rules.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fuzzyctl.arrays import Floats, Integers, Mask
from fuzzyctl.engine import lower, probe
from fuzzyctl.learning.data.outputs import centre_and_area
from fuzzyctl.learning.data.rows import Rows, change, unscaled
from fuzzyctl.learning.data.task import EpochReport, Fitted, Task
from fuzzyctl.learning.methods.optimisers import descend
from fuzzyctl.learning.methods.registry import MAX_RULES
from fuzzyctl.learning.methods.visited_cells import VisitedCells, even_sets, nearest, partitioned, set_counts
from fuzzyctl.model import Conclusion, FuzzySystem, Operator, Output, Rule, sentence

_DEFAULT_CELLS = 125
_FAINTEST, _STRONGEST = 1e-6, 0.9999
"""Just inside 0 and 1, where the mean and the probabilistic OR have derivatives."""
_FAINTEST_KEPT = 0.02
"""A rule that stays must still count in fixed point."""
_RIDGE = 1e-5
"""The penalty for leaving the first weights, so that a rule which hardly ever fires keeps its weight."""


@dataclass(frozen=True)
class Firings:
    """Every rule that fires on a row, with its strength before the weight. Few do, so they are listed."""

    rows: Integers
    rules: Integers
    strengths: Floats
    targets: Floats


class FixedLayers:
    """The layers that do not learn. The engine gives the strengths, so a rule may have any condition."""

    def __init__(self, task: Task, system: FuzzySystem) -> None:
        (output,), self._task = system.outputs, task
        conditions = {condition: k for k, condition in enumerate(dict.fromkeys(r.condition for r in system.rules))}
        distinct = [Rule(condition, system.rules[0].conclusions) for condition in conditions]
        self._program = lower(task.system(system.inputs, output, distinct, conjunction="product"), probes=True)
        self._conditions = np.array([conditions[rule.condition] for rule in system.rules])
        self._labels = np.array([output.index[rule.conclusions[0].term] for rule in system.rules])
        centres, self._areas = np.transpose([centre_and_area(term, output) for term in output.terms])
        gain, shift = change(output, task.output)
        self._centres = gain * centres + shift
        self._fallback = (output.fallback_value - task.output.offset) / task.output.scale
        self._cache: dict[int, tuple[Rows, list[Firings]]] = {}

    def firings(self, rows: Rows) -> Iterable[Firings]:
        """The firings for each chunk of the `rows`. They are cached for the next epoch, unless the rows are many."""
        firings = map(self._firings, rows.chunks(len(self._labels) // 8 + 1))
        if len(rows) > self._task.subset:
            return firings
        if id(rows) not in self._cache:
            self._cache[id(rows)] = rows, list(firings)
        return self._cache[id(rows)][1]

    def _firings(self, rows: Rows) -> Firings:
        (strengths,) = probe(self._program, unscaled(self._task.inputs, rows.x)).strengths.values()
        fired, rules = np.nonzero((strengths > 1e-12)[:, self._conditions])
        return Firings(fired, rules, strengths[fired, self._conditions[rules]], rows.y)

    def agrees_with(self, rows: Rows) -> Mask:
        """For each rule, whether the targets of the `rows` where it fires most lie nearest to the set it concludes."""
        count = len(self._labels)
        masses, moments = np.zeros(count), np.zeros(count)
        for fired in self.firings(rows):
            masses += np.bincount(fired.rules, fired.strengths**4, count)
            moments += np.bincount(fired.rules, fired.strengths**4 * fired.targets[fired.rows], count)
        return np.asarray((masses == 0) | (nearest(self._centres, moments / masses) == self._labels))

    def errors_and_gradient(self, weights: Floats, fired: Firings) -> tuple[Floats, Floats]:
        """The errors on one chunk of rows (`fired`), and the gradient of their summed squares by the `weights`."""
        shape, slots = (len(fired.targets), len(self._areas)), fired.rows * len(self._areas) + self._labels[fired.rules]
        complements = 1 - weights[fired.rules] * fired.strengths
        # An output set's level is the probabilistic OR of its rules: 1 − Π(1 − weight × strength).
        logs = np.bincount(slots, np.log(complements), shape[0] * shape[1]).reshape(shape)
        masses = -np.expm1(logs) * self._areas
        totals = masses.sum(axis=1)
        outputs = np.where(totals > 0, masses @ self._centres / totals, self._fallback)
        errors = fired.targets - outputs
        by_level = (-2 * errors / totals)[:, None] * self._areas * (self._centres - outputs[:, None])
        by_weight = (by_level * np.exp(logs)).ravel()[slots] * fired.strengths / complements
        return errors, np.bincount(fired.rules, by_weight, len(weights)).astype(float)


@dataclass(frozen=True)
class _Weighted:
    network: FixedLayers
    weights: Floats

    def errors(self, rows: Rows) -> Floats:
        parts = self.network.firings(rows)
        return np.concatenate([self.network.errors_and_gradient(self.weights, fired)[0] for fired in parts])


def train(
    task: Task,
    *,
    sets: int | Sequence[int] | None = None,
    rules: int | None = None,
    epochs: int = 200,
    prune: float = 0.1,
    patience: int = 40,
) -> Fitted:
    """Learn a weight for each rule, drop the weak rules, and learn the weights of the others again.

    Args:
        task: What to fit.
        sets: The number of sets for every input, or for each.
        rules: The most cells. Each starts with a rule for every output set.
        epochs: The most epochs.
        prune: Rules below this share of the strongest weight are dropped.
        patience: Stop after this many epochs without a new best.
    """
    task.refuse_with_start(sets=sets, rules=rules)
    system = _as_network(task, task.start) if task.start else _every_conclusion(task, sets, rules)
    network = FixedLayers(task, system)
    model = _Weighted(network, np.array([rule.weight for rule in system.rules]) / 2)
    weights = _learned(
        task, model, np.full(len(system.rules), _FAINTEST), "all rules", epochs // 2, patience, (0.0, 0.6)
    )
    # Only ratios matter, so a true rule's weight need not approach 1.
    if task.start:
        # A true rule fades too if its neighbours can replace it, so a rule that agrees with the rows stays.
        kept = (weights >= prune * weights.max()) | network.agrees_with(task.sample) | (model.weights < prune / 2)
    else:
        by_cell = weights.reshape(-1, len(system.outputs[0].terms))
        kept = (by_cell >= prune * by_cell.max(axis=1, keepdims=True)).ravel()
    dropped = [sentence(rule) for rule, keep in zip(system.rules, kept, strict=True) if not keep]
    system = _with_rules(system, [rule for rule, keep in zip(system.rules, kept, strict=True) if keep])
    least = np.clip(model.weights[kept], _FAINTEST, _FAINTEST_KEPT)
    model = _Weighted(FixedLayers(task, system), weights[kept])
    weights = _learned(task, model, least, "after pruning", epochs - epochs // 2, patience, (0.6, 1.0))
    pairs = zip(system.rules, weights / _STRONGEST, strict=True)
    system = _with_rules(system, [replace(rule, weight=float(f"{weight:.3g}")) for rule, weight in pairs])
    if not task.start:
        return Fitted(system, {"candidates": len(kept)})
    task.notes += [f'The rows contradict "{rule}", which was dropped.' for rule in dropped]
    return Fitted(system, {"dropped_rules": dropped})


def _with_rules(system: FuzzySystem, rules: Sequence[Rule]) -> FuzzySystem:
    operators = {"conjunction": "product", "implication": "product"}
    return FuzzySystem.from_rules(system.name, system.inputs, system.outputs, rules, **operators)


def _every_conclusion(task: Task, sets: int | Sequence[int] | None, cells_kept: int | None) -> FuzzySystem:
    """For each cell that the rows visit, a rule to each output set. The outer sets peak on the target's extremes."""
    counts = set_counts(task, sets, 5, cells_kept or _DEFAULT_CELLS)
    inputs, terms = partitioned(task.inputs, counts), even_sets(max(counts))
    cells = VisitedCells.of(task, inputs, task.training)
    conditions = cells.table[cells.kept(cells_kept, 2 * MAX_RULES // len(terms))].conditions(inputs)
    whole = terms[0].parameters[0], terms[-1].parameters[-1]
    output = task.output_variable(terms, range=whole, defuzzifier="centre-of-sums", aggregation="probabilistic-sum")
    rules = [Rule(condition, (Conclusion(output.name, term.name),)) for condition in conditions for term in terms]
    return _with_rules(task.system(inputs, output, []), rules)


def _as_network(task: Task, start: FuzzySystem) -> FuzzySystem:
    """The controller's sets and rules under the network's operators."""
    output: Output = start.outputs[0]
    defuzzifier = "centre-of-sums" if output.reads == "area" else "weighted-average"
    output = replace(output, defuzzifier=Operator(defuzzifier), aggregation=Operator("probabilistic-sum"))
    rules = [replace(r, conclusions=(Conclusion(c.variable, c.term),)) for r in start.rules for c in r.conclusions]
    task.notes.append(f"The rules now use product AND, probabilistic OR and the defuzzifier {defuzzifier}.")
    return _with_rules(replace(start, outputs=(output,)), rules)


def _learned(
    task: Task, model: _Weighted, least: Floats, phase: str, epochs: int, patience: int, share: tuple[float, float]
) -> Floats:
    model = replace(model, weights=np.clip(model.weights, least, _STRONGEST))
    improve = partial(_backpropagate, first=model.weights, least=least)
    return task.train(phase, model, improve, epochs, patience=patience, share=share).weights


def _backpropagate(
    model: _Weighted, rows: Rows, epochs: int, report: EpochReport[_Weighted], *, first: Floats, least: Floats
) -> None:
    def gradient(weights: Floats) -> tuple[float, Floats]:
        cost, slope = _RIDGE * np.mean((weights - first) ** 2), 2 * _RIDGE * (weights - first) / len(first)
        for fired in model.network.firings(rows):
            errors, part = model.network.errors_and_gradient(weights, fired)
            cost, slope = cost + errors @ errors / len(rows), slope + part / len(rows)
        return cost, slope

    def stepped(weights: Floats, cost: float) -> bool:
        return report(replace(model, weights=weights), max(cost - _RIDGE * np.mean((weights - first) ** 2), 0.0))

    descend(gradient, model.weights, (least, np.full(len(first), _STRONGEST)), epochs, stepped)
