"""One search: a method proposes candidates, training episodes rank them, and validation episodes pick the result."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fuzzyctl.engine.stepper import Floats
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Controller
from fuzzyctl.sim import Scenario, episode_seeds
from fuzzyctl.sim.experiment import Integers
from fuzzyctl.tuning.bench import Bench
from fuzzyctl.tuning.draws import CONFIRMATION, Draws
from fuzzyctl.tuning.genome import Genome, count_rules, opens_hole
from fuzzyctl.tuning.margins import with_margins
from fuzzyctl.tuning.methods.method import Method
from fuzzyctl.tuning.methods.nsga2 import Nsga2
from fuzzyctl.tuning.objective import Scores
from fuzzyctl.tuning.scoring import Scorer

_TRAINING_PER_VALIDATION = 12
"""In episodes. A fixed ratio, so that a larger budget repeats a smaller one's run before it goes further."""
_GENERATIONS_ON_ONE_DRAW = 6
"""For a method that remembers scores, and so needs its members scored again on new episodes."""
_HARMLESS, _HARMFUL = 0.001, 0.005
"""Shares of the score: what a change must gain to be kept, and what a first step along one gene may lose."""
_MOST_SINGLY = 500
"""More genes than this are not tried one at a time."""
_SEEKING = 3
"""Times as many episodes as validation has are searched for rare failures."""
_TIDYING = 4
"""Times as many episodes as a candidate meets decide which changes are undone."""
_PROBES, _MOST_SHRINKING = 2, 0.3

Report = Callable[[float, float], None]
"""Takes the share of the budget that is spent, and the best score so far."""


@dataclass(frozen=True)
class Budget:
    """Spent at so many evaluations, or when the bench's clock has gone from `began` to `ends`."""

    evaluations: float = math.inf
    began: float = 0.0
    ends: float = math.inf

    def share(self, evaluations: int, now: float) -> float:
        return max(evaluations / self.evaluations, (now - self.began) / (self.ends - self.began))


@dataclass(frozen=True, eq=False)
class Milestone:
    """What the method recommended after so many evaluations, and how that did on the validation episodes."""

    evaluations: int
    genes: Floats
    score: float
    failures: int


class Search:
    """It may be interrupted at any point: `result` is then the best so far."""

    def __init__(self, bench: Bench, genome: Genome, method: type[Method], like: "Search | None" = None) -> None:
        """Scores compare with those of the search that this one is `like`."""
        self.bench, self.genome, self._method_type = bench, genome, method
        settings = bench.settings
        self._scenario: Scenario = (
            like._scenario if like else with_margins(bench.scenario, genome.start, settings.margin, bench.validation)
        )
        # A controller without rules is charged as if it had begun with a 7×7 table.
        self._rule_price: float = like._rule_price if like else settings.rule_cost / (count_rules(genome.start) or 49)
        self.scorer = Scorer(self._scenario, genome.controller, genome.addresses, bench.objective)
        self.evaluations, self.generation = 0, 0
        self._met_failure = False
        self._draws = Draws(bench.sizes.episodes, bench.seed)
        #: The genes for a step of 1 by the method.
        self.steps = np.ones(len(genome.space))
        self.start = self._validated(np.zeros(len(genome.space)))
        self.history = [self.start]
        self._tidied: Milestone | None = None

    @cached_property
    def method(self) -> Method:
        self._shorten_steps()
        space = self.genome.space
        self.steps[space.switches == 0] *= self.bench.settings.step
        space = replace(space, low=space.low / self.steps, high=space.high / self.steps)
        return self._method_type(space, self.bench.seed, self.bench.settings.population)

    @property
    def best(self) -> Milestone:
        return self._ranked()[0]

    @property
    def gene_count(self) -> int:
        return len(self.genome.space)

    def run(self, budget: Budget, report: Report) -> None:
        sizes, best = self.bench.sizes, self.best.score
        between = _TRAINING_PER_VALIDATION * sizes.validation / sizes.episodes
        while (share := budget.share(self.evaluations, self.bench.log.seconds)) < 1:
            report(share, best)
            self._breed()
            if self.evaluations - self.history[-1].evaluations >= between:
                self.validate()
                self._seek_failures()
                best = self.best.score
        self.validate()

    def _shorten_steps(self) -> None:
        """Some genes are far touchier than others: shorten the steps that do more harm than good."""
        space = self.genome.space
        touchy = np.flatnonzero(space.switches == 0)
        for _ in range(_PROBES if len(touchy) <= _MOST_SINGLY else 0):
            moves = np.zeros((len(touchy), len(space)))
            moves[np.arange(len(touchy)), touchy] = self.steps[touchy]
            trials = np.vstack([self.start.genes, moves, -moves]).clip(space.low, space.high)
            own, *others = self._scores(trials, self._draws.seeds)
            self.evaluations += len(others)
            changes = (np.reshape(others, (2, -1)) - own) / (abs(own) or 1)
            # What the better direction gains counts twice, so that a long slope keeps its long step.
            harm = changes.mean(axis=0) + np.minimum(changes.min(axis=0), 0)
            shrinking = np.sqrt(_HARMFUL / np.maximum(harm, _HARMFUL))
            self.steps[touchy] *= np.maximum(shrinking, _MOST_SHRINKING)
            touchy = touchy[shrinking < _MOST_SHRINKING]

    def _breed(self) -> None:
        method = self.method
        if self.generation % (_GENERATIONS_ON_ONE_DRAW if method.REMEMBERS else 1) == 0:
            self._draws.renew()
            if method.REMEMBERS and self.generation:
                method.scores = self._train(method.members)
        method.tell(self._train(method.ask()))
        self.generation += 1

    def _seek_failures(self) -> None:
        """Try the latest recommendation on many training episodes, and go on training on those that it fails."""
        if self._met_failure:
            seeds = self._draws.fresh(_SEEKING * self.bench.sizes.validation)
            values = self.genome.decode(self.history[-1].genes[None])
            self._draws.add(seeds[self.bench.score(self.scorer, values, seeds).difficulty > 0])

    def _train(self, genes: Floats) -> Floats:
        values = self.genome.decode(genes * self.steps)
        scores = self.bench.score(self.scorer, values, self._draws.seeds)
        self.evaluations += len(genes)
        self._met_failure |= bool(scores.failures.any())
        self._draws.record(scores.difficulty, len(genes))
        return self.trade_offs(scores, values) if isinstance(self.method, Nsga2) else self._priced(scores, values)

    def validate(self) -> None:
        """Consider what the method recommends now."""
        if self.generation and self.evaluations > self.history[-1].evaluations:
            self.consider(self.method.best * self.steps)

    def consider(self, genes: Floats) -> None:
        self.history.append(self._validated(genes))

    def trade_offs(self, scores: Scores, values: Floats) -> Floats:
        """The violation, and then each objective in the order named."""
        measured, rules = iter(scores.trade_offs.T), self.genome.rule_counts(values)
        named = [rules if name == "rules" else next(measured) for name in self.bench.settings.objectives]
        # The score grades candidates that fail equally often.
        return np.column_stack([np.where(scores.violation > 0, abs(scores.score), 0.0), *named])

    def _priced(self, scores: Scores, values: Floats) -> Floats:
        return scores.score + abs(scores.score) * self._rule_price * self.genome.rule_counts(values)

    def _scores(self, genes: Floats, seeds: Integers) -> Floats:
        values = self.genome.decode(genes)
        return self._priced(self.bench.score(self.scorer, values, seeds), values)

    def _validated(self, genes: Floats) -> Milestone:
        values = self.genome.decode(genes[None])
        if not self.bench.settings.quantised:
            scores = self.bench.score(self.scorer, values, self.bench.validation)
        else:
            try:
                scores = self.bench.validate_in_integers(self.scorer, self.genome.build(genes))
            except FuzzyctlError:
                if not genes.any():
                    raise
                # It cannot be exported, so it cannot be the result.
                return Milestone(self.evaluations, genes, math.inf, self.bench.sizes.validation)
        return Milestone(self.evaluations, genes, float(self._priced(scores, values)[0]), int(scores.failures[0]))

    def _ranked(self) -> list[Milestone]:
        """Best first, and the earliest among equals. None fails more often than the start."""
        return sorted((m for m in self.history if m.failures <= self.start.failures), key=lambda m: m.score)

    def tidy(self) -> None:
        """Undo the changes that do no good, such as those to rules that never fire, which have only drifted."""
        best, seeds = self.best, self.bench.validation[: _TIDYING * self.bench.sizes.episodes]
        changed = np.flatnonzero(best.genes * (self.genome.space.switches == 0))
        if not 0 < len(changed) <= _MOST_SINGLY:
            return
        # A row for each change, which marks its gene. Changes that were rounded away need no trial.
        undone = np.eye(len(best.genes), dtype=bool)[changed]
        matters = self.genome.decode(best.genes * ~undone) != self.genome.decode(best.genes[None])
        undone = undone[matters.any(axis=1)]
        own, *singly = self._scores(np.vstack([best.genes, best.genes * ~undone]), seeds)
        allowed = own + _HARMLESS * abs(own)
        order = [k for k in np.argsort(singly, kind="stable") if singly[k] <= allowed]
        if not order:
            return
        # The least harmful first, for as long as they stay harmless together.
        trials = best.genes * ~np.logical_or.accumulate(undone[order])
        harmless = trials[self._scores(trials, seeds) <= allowed]
        tidied = self._validated(harmless[-1])
        tolerated = best.score + min(2 * _HARMLESS * abs(best.score), (self.start.score - best.score) / 20)
        if tidied.score <= tolerated and tidied.failures <= best.failures:
            self._tidied = tidied

    def result(self) -> Controller | None:
        """None if nothing beat the start."""
        return self.better_than(self)

    def better_than(self, origin: "Search") -> Controller | None:
        """The best that beats the start of `origin`, with no new gap and no more failures."""
        for milestone in [*filter(None, [self._tidied]), *self._ranked()]:
            if milestone.score < origin.start.score and milestone.failures <= origin.start.failures:
                controller = self.genome.build(milestone.genes)
                if not opens_hole(origin.genome.start, controller) and self._fails_no_more(milestone.genes, origin):
                    return controller
        return None

    def _fails_no_more(self, genes: Floats, origin: "Search") -> bool:
        """On many more episodes: validation would miss a failure in a thousand."""
        failures = self._confirmed_failures(genes) if self._met_failure else 0
        return failures == 0 or failures <= origin._start_failures

    @cached_property
    def _start_failures(self) -> float:
        return self._confirmed_failures(self.start.genes)

    def _confirmed_failures(self, genes: Floats) -> float:
        seeds = episode_seeds(self.bench.sizes.confirmation, self.bench.seed, CONFIRMATION)
        return float(self.bench.score(self.real_scorer, self.genome.decode(genes[None]), seeds).failures[0])

    @cached_property
    def real_scorer(self) -> Scorer:
        """With the scenario's limits as they are."""
        return Scorer(self.bench.scenario, self.genome.controller, self.genome.addresses, self.bench.objective)
