"""FUN (Sulzberger, Tschichold-Gürman and Vestli 1993): change one conclusion or one corner, and keep it if it helps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.data.rows import Rows
from fuzzyctl.learning.data.task import EpochReport, Fitted, Task
from fuzzyctl.learning.methods.variants import OpenSystem, Variant, learner_space
from fuzzyctl.learning.methods.wang_mendel import proposed_rules
from fuzzyctl.model import Controller, FuzzySystem, sentence

_TRIALS_PER_EPOCH = 100
_MOST_SURVEYED = 3_000
_LEAST_RULE_GAIN = 0.002
"""The share of the cost that another conclusion must save. Less is chance, and no reason to rewrite a rule."""

_Change = tuple[int, float]
"""The index of a parameter, and its new value."""


def train(
    task: Task,
    *,
    sets: int | Sequence[int] | None = None,
    rules: int | None = None,
    epochs: int = 60,
    patience: int = 15,
) -> Fitted:
    """Search from the task's start, or else from Wang and Mendel's rules.

    Args:
        task: What to fit.
        sets: The number of sets for every input, or for each.
        rules: The most rules.
        epochs: The most epochs, of 100 trials each.
        patience: Stop after this many epochs without a new best.
    """
    task.refuse_with_start(sets=sets, rules=rules)
    system = task.start or proposed_rules(task, sets, rules)
    search = RandomSearch(system, task.random)

    def improve(variant: Variant, rows: Rows, epochs: int, report: EpochReport[Variant]) -> None:
        def cost(values: Floats) -> float:
            return float(np.mean(replace(variant, values=values).errors(rows) ** 2))

        survey = task.start is not None and rows is task.sample
        for values, error in islice(search.epochs(variant.values, cost, survey), epochs):
            if not report(replace(variant, values=values), error) or error < 1e-20:
                return

    first = Variant.at_start(OpenSystem(task, search.space))
    found = task.train("search", first, improve, epochs, patience=patience).system
    changes = changed_rules([system], [found]) if task.start else []
    task.notes += rule_notes(changes)
    return Fitted(found, {"changed_rules": changes} if task.start else {})


def changed_rules(before: Sequence[FuzzySystem], after: Sequence[FuzzySystem]) -> list[dict[str, str]]:
    """The sentences, as "was" and "now", of each rule that differs between the systems `before` and `after`."""
    pairs = (pair for old, new in zip(before, after, strict=True) for pair in zip(old.rules, new.rules, strict=True))
    return [{"was": sentence(old), "now": sentence(new)} for old, new in pairs if old != new]


def rule_notes(changes: Sequence[Mapping[str, str]], most: int = 10) -> list[str]:
    """A note for each of the first `most` of these `changes` of rules, and one that counts the rest."""
    notes = [f'Changed "{change["was"]}" to "{change["now"]}".' for change in changes[:most]]
    if len(changes) > most:
        notes.append(f"Changed {len(changes) - most} more rules.")
    return notes


class RandomSearch:
    """Changes one conclusion or one parameter of a set at a time, and keeps each change that lowers a cost.

    Args:
        controller: The controller or the fuzzy system to start from.
        random: The source of the changes.
        least_rule_gain: The share of the cost that another conclusion must save to be kept.
    """

    def __init__(
        self,
        controller: Controller | FuzzySystem,
        random: np.random.Generator,
        least_rule_gain: float = _LEAST_RULE_GAIN,
    ) -> None:
        self.space = learner_space(controller, ["sets", "consequents"], free_conclusions=True)
        if not len(self.space):
            raise FuzzyctlError(f"'{controller.name}' has no fuzzy rules or sets to change", "Give a fuzzy controller.")
        self._conclusions = [k for k, parameter in enumerate(self.space.parameters) if parameter.choices]
        self._others = [k for k, parameter in enumerate(self.space.parameters) if not parameter.choices]
        self._least_rule_gain, self._random = least_rule_gain, random

    def epochs(self, values: Floats, cost: Callable[[Floats], float], survey: bool) -> Iterator[tuple[Floats, float]]:
        """The best values and their cost after each epoch, without end.

        Args:
            values: The values to start from.
            cost: Scores some values. Lower is better.
            survey: Whether the first epoch scores every other conclusion of every rule, and tries the best first.
                One wrong rule is then mended before its neighbours and the sets can bend around it.
        """
        least = cost(values)
        planned = self._promising_conclusions(values, cost, least) if survey else []
        while True:
            for k in range(len(planned) or _TRIALS_PER_EPOCH):
                change = planned[k] if planned else self._random_change(values)
                trial = self._changed(values, change)
                margin = self._least_rule_gain if self.space.parameters[change[0]].choices else 0.0
                if (found := cost(trial)) < least - margin * abs(least):
                    values, least = trial, found
            planned = []
            yield values, least

    def _changed(self, values: Floats, change: _Change) -> Floats:
        changed = values.copy()
        changed[change[0]] = change[1]
        return self.space.project(changed)

    def _promising_conclusions(self, values: Floats, cost: Callable[[Floats], float], least: float) -> list[_Change]:
        """The changes of one conclusion that bring the cost below `least`, with the best first."""
        changes = [(k, choice) for k in self._conclusions for choice in self._other_choices(values, k)]
        tried = (changes[k] for k in self._random.permutation(len(changes))[:_MOST_SURVEYED])
        costs = {change: cost(self._changed(values, change)) for change in tried}
        return sorted((change for change in costs if costs[change] < least), key=costs.__getitem__)

    def _other_choices(self, values: Floats, index: int) -> list[float]:
        return [choice for choice in self.space.parameters[index].choices if choice != values[index]]

    def _random_change(self, values: Floats) -> _Change:
        random = self._random
        if not self._others or (self._conclusions and random.random() < 0.4):
            k = self._conclusions[random.integers(len(self._conclusions))]
            # Mostly one of the two nearest sets, since those are the likeliest to be right.
            choices = sorted(self._other_choices(values, k), key=lambda choice: abs(choice - values[k]))
            return k, choices[random.integers(len(choices) if random.random() < 0.3 else min(len(choices), 2))]
        k = self._others[random.integers(len(self._others))]
        size = (self.space.parameters[k].step or abs(values[k]) / 4) * 10 ** random.uniform(-1.5, 0)
        return k, values[k] + size * random.standard_normal()
