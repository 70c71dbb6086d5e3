"""FUN (Sulzberger, Tschichold-Gürman and Vestli 1993): change one conclusion or one corner, and keep it if it helps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.engine import Stepper
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.learning.data.rows import Rows
from fuzzyctl.learning.data.task import Fitted, Report, Task
from fuzzyctl.learning.methods.knobs import Bench, Console, Knob, Setting, set_knobs
from fuzzyctl.learning.methods.wang_mendel import proposed_rules
from fuzzyctl.model import Controller, FuzzySystem, as_controller, sentence

_TRIALS_PER_EPOCH = 100
_SURVEYED = 3_000
_LINK_GAIN = 0.002
"""The share of the cost that another conclusion must save. Less is chance, and no reason to rewrite a rule."""


def train(
    task: Task,
    *,
    sets: int | Sequence[int] | None = None,
    rules: int | None = None,
    epochs: int = 60,
    patience: int = 15,
) -> Fitted:
    task.refuse_with_start(sets=sets, rules=rules)
    system = task.start or proposed_rules(task, sets, rules)
    search = Search(as_controller(system), task.random)

    def climb(setting: Setting, rows: Rows, epochs: int, report: Report[Setting]) -> None:
        bench = Bench(task, rows)
        surveys = task.start is not None and rows is task.sample
        steps = search.climb(setting.turns, lambda stepper: float(np.mean(bench.errors(stepper) ** 2)), surveys)
        for _, (turns, error) in zip(range(epochs), steps, strict=False):
            if not report(replace(setting, turns=turns), error) or error < 1e-20:
                return

    found = task.train("search", Setting(task, search.console, search.rest), climb, epochs, patience=patience).system
    changes = changed_rules([system], [found]) if task.start else []
    task.notes += rule_notes(changes)
    return Fitted(found, {"changed_rules": changes} if task.start else {})


def changed_rules(before: Sequence[FuzzySystem], after: Sequence[FuzzySystem]) -> list[dict[str, str]]:
    pairs = (pair for old, new in zip(before, after, strict=True) for pair in zip(old.rules, new.rules, strict=True))
    return [{"was": sentence(old), "now": sentence(new)} for old, new in pairs if old != new]


def rule_notes(changes: Sequence[Mapping[str, str]], most: int = 10) -> list[str]:
    notes = [f'Changed "{change["was"]}" to "{change["now"]}".' for change in changes[:most]]
    if len(changes) > most:
        notes.append(f"Changed {len(changes) - most} more rules.")
    return notes


class Search:
    """Hill climbing over the conclusions and the sets of a controller's fuzzy systems, for any cost."""

    def __init__(self, controller: Controller, random: np.random.Generator, link_gain: float = _LINK_GAIN) -> None:
        systems = [(b, block) for b, block in enumerate(controller.blocks) if isinstance(block, FuzzySystem)]
        links = [knob for b, system in systems for knob in _links(system, b)]
        knobs = links + [knob for b, system in systems for knob in set_knobs(system, b)]
        if not knobs:
            raise FuzzyctlError(f"'{controller.name}' has no fuzzy rules or sets to change", "Give a fuzzy controller.")
        self.console, self.rest = Console(controller, knobs), np.zeros(len(knobs))
        self._links, self._link_gain, self._random = len(links), link_gain, random

    def climb(self, turns: Floats, cost: Callable[[Stepper], float], surveys: bool) -> Iterator[tuple[Floats, float]]:
        """The turns and their cost after each epoch, without end.

        With `surveys`, the first epoch scores every other conclusion of every rule and tries the best first.
        One wrong rule is then mended before its neighbours and the sets can bend around it.
        """
        least = cost(self.console.stepper(turns))

        def turned(knob: int, turn: float) -> tuple[Floats, float]:
            trial = turns.copy()
            trial[knob] = turn
            return trial, cost(self.console.stepper(trial))

        moves = self._surveyed(turns, lambda *move: turned(*move)[1], least) if surveys else []
        while True:
            for k in range(len(moves) or _TRIALS_PER_EPOCH):
                knob, turn = moves[k] if moves else self._random_move(turns)
                trial, value = turned(knob, turn)
                if value < least - abs(least) * self._link_gain * (knob < self._links):
                    turns, least = trial, value
            moves = []
            yield turns, least

    def _surveyed(self, turns: Floats, cost: Callable[[int, float], float], least: float) -> list[tuple[int, float]]:
        moves = [(knob, turn) for knob in range(self._links) for turn in self._other_conclusions(turns, knob)]
        costs = {moves[k]: cost(*moves[k]) for k in self._random.permutation(len(moves))[:_SURVEYED]}
        return sorted((move for move in costs if costs[move] < least), key=costs.__getitem__)

    def _other_conclusions(self, turns: Floats, knob: int) -> list[float]:
        low, high = (int(ends[knob]) for ends in self.console.bounds)
        return [float(turn) for turn in range(low, high + 1) if turn != turns[knob]]

    def _random_move(self, turns: Floats) -> tuple[int, float]:
        random, (lows, highs) = self._random, self.console.bounds
        if self._links == len(turns) or (self._links and random.random() < 0.4):
            knob = int(random.integers(self._links))
            # Mostly a neighbouring set: the nearer, the likelier it is right.
            others = sorted(
                self._other_conclusions(turns, knob), key=lambda t: abs(t - turns[knob]) + random.random() / 2
            )
            return knob, others[int(random.integers(len(others) if random.random() < 0.3 else min(len(others), 2)))]
        knob = int(random.integers(self._links, len(turns)))
        size = (highs[knob] - lows[knob]) * 10 ** random.uniform(-2, -0.5)
        return knob, float(np.clip(turns[knob] + size * random.standard_normal(), lows[knob], highs[knob]))


def _links(system: FuzzySystem, block: int) -> Iterator[Knob]:
    """A conclusion's knob turns in whole steps, through its output's sets."""
    for b, base in enumerate(system.rule_bases):
        for r, rule in enumerate(base.rules):
            for c, conclusion in enumerate(rule.conclusions):
                output = system.variables[conclusion.variable]
                now, address = output.index[conclusion.term], ("rule_bases", b, "rules", r, "conclusions", c, "term")
                if len(output.terms) > 1:
                    yield Knob((("blocks", block, *address),), 1.0, -now, len(output.terms) - 1 - now)
