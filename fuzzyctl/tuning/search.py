"""One search: a method proposes candidates, training episodes rank them, and validation episodes pick the result."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Controller
from fuzzyctl.sim import Scenario
from fuzzyctl.tuning.context import Context
from fuzzyctl.tuning.episodes import TrainingEpisodes
from fuzzyctl.tuning.genome import Genome, count_rules, opens_hole
from fuzzyctl.tuning.methods.method import SearchMethod
from fuzzyctl.tuning.methods.nsga2 import Nsga2
from fuzzyctl.tuning.narrowed_limits import with_margins
from fuzzyctl.tuning.objective import Scores
from fuzzyctl.tuning.scoring import Scorer

_TRAINING_PER_VALIDATION = 12
"""Training episodes for each validation episode. It is fixed, so that a larger budget begins as a smaller one does."""
_GENERATIONS_ON_ONE_DRAW = 6
"""A method that keeps scores must score its members again on new episodes, so it gets those less often."""
_HARMLESS = 0.001
"""Changes are undone if together they gain less than this share of the score."""
_HARMFUL = 0.005
"""The step of a gene is shortened if it loses more than this share of the score."""
_PROBES, _MOST_SHRINKING = 2, 0.3
"""How often a step may be shortened, and the least share of it that remains each time."""
_MOST_SINGLY = 500
"""Genes are tried one at a time only if there are at most this many."""
_SEEKING = 3
"""Rare failures are sought in this many times the number of validation episodes."""
_UNDOING, _UNDOING_ROUNDS = 4, 4
"""Changes are undone on this many times a candidate's number of episodes, and in at most this many rounds."""
_DIP_COST = 10.0
"""A surface that dips by 1% of its range raises a candidate's score by this many percent."""

ProgressReport = Callable[[float, float], None]
"""Takes the share of the budget that is spent, and the best score so far."""


@dataclass(frozen=True)
class Budget:
    """It is spent after this many evaluations, or when the checkpoint's clock has gone from `began` to `ends`."""

    evaluations: float = math.inf
    began: float = 0.0
    ends: float = math.inf

    def share(self, evaluations: int, now: float) -> float:
        return max(evaluations / self.evaluations, (now - self.began) / (self.ends - self.began))


@dataclass(frozen=True, eq=False)
class Recommendation:
    """What the method recommended after so many evaluations, and how that did on the validation episodes."""

    evaluations: int
    genes: Floats
    score: float
    failures: int


class Search:
    """A search over one genome. It may be interrupted at any point, and `result` is then the best so far."""

    def __init__(
        self, context: Context, genome: Genome, method: type[SearchMethod], like: "Search | None" = None
    ) -> None:
        """A search that is `like` another uses the same limits and price of rules, so that their scores compare."""
        self.context, self.genome, self._method_type = context, genome, method
        settings = context.settings
        self._scenario: Scenario = (
            like._scenario
            if like
            else with_margins(context.scenario, genome.start, settings.margin, context.validation)
        )
        # A controller without rules is charged as if it had begun with a 7×7 table.
        self._rule_price: float = like._rule_price if like else settings.rule_cost / (count_rules(genome.start) or 49)
        self.scorer = Scorer(self._scenario, genome.controller, genome.addresses, context.objective)
        self.evaluations, self.generation = 0, 0
        self._met_failure = False
        self._training = TrainingEpisodes(context.split)
        #: The genes for a step of 1 by the method.
        self.steps = np.ones(len(genome.space))
        self.start = self._validated(np.zeros(len(genome.space)))
        self.history = [self.start]
        self._simplified: Recommendation | None = None

    @cached_property
    def method(self) -> SearchMethod:
        self._shorten_steps()
        space = self.genome.space
        self.steps[space.switches == 0] *= self.context.settings.step
        space = replace(space, low=space.low / self.steps, high=space.high / self.steps)
        return self._method_type(space, self.context.seed, self.context.settings.population)

    @property
    def best(self) -> Recommendation:
        return self._ranked()[0]

    @property
    def gene_count(self) -> int:
        return len(self.genome.space)

    def run(self, budget: Budget, report: ProgressReport) -> None:
        sizes, best = self.context.sizes, self.best.score
        between = _TRAINING_PER_VALIDATION * sizes.validation / sizes.episodes
        while (share := budget.share(self.evaluations, self.context.checkpoint.seconds)) < 1:
            report(share, best)
            self._breed()
            if self.evaluations - self.history[-1].evaluations >= between:
                self.validate()
                self._seek_failures()
                best = self.best.score
        self.validate()

    def _shorten_steps(self) -> None:
        """Try a step along each gene, and shorten those that do more harm than good."""
        space = self.genome.space
        sensitive = np.flatnonzero(space.switches == 0)
        for _ in range(_PROBES if len(sensitive) <= _MOST_SINGLY else 0):
            moves = np.zeros((len(sensitive), len(space)))
            moves[np.arange(len(sensitive)), sensitive] = self.steps[sensitive]
            trials = np.vstack([self.start.genes, moves, -moves]).clip(space.low, space.high)
            own, *others = self._scores(trials, self._training.seeds)
            self.evaluations += len(others)
            changes = (np.reshape(others, (2, -1)) - own) / (abs(own) or 1)
            # What the better direction gains counts twice, so that a long slope keeps its long step.
            harm = changes.mean(axis=0) + np.minimum(changes.min(axis=0), 0)
            shrinking = np.sqrt(_HARMFUL / np.maximum(harm, _HARMFUL))
            self.steps[sensitive] *= np.maximum(shrinking, _MOST_SHRINKING)
            sensitive = sensitive[shrinking < _MOST_SHRINKING]

    def _breed(self) -> None:
        method = self.method
        if self.generation % (_GENERATIONS_ON_ONE_DRAW if method.KEEPS_SCORES else 1) == 0:
            self._training.renew()
            if method.KEEPS_SCORES and self.generation:
                method.scores = self._train(method.members)
        method.tell(self._train(method.ask()))
        self.generation += 1

    def _seek_failures(self) -> None:
        """Try the latest recommendation on many training episodes, and go on training on those that it fails."""
        if self._met_failure:
            seeds = self._training.fresh(_SEEKING * self.context.sizes.validation)
            numbers = self.genome.decode(self.history[-1].genes[None])
            self._training.add(seeds[self.context.score(self.scorer, numbers, seeds).difficulty > 0])

    def _train(self, genes: Floats) -> Floats:
        numbers = self.genome.decode(genes * self.steps)
        scores = self.context.score(self.scorer, numbers, self._training.seeds)
        self.evaluations += len(genes)
        self._met_failure |= bool(scores.failures.any())
        self._training.record(scores.difficulty, len(genes))
        if isinstance(self.method, Nsga2):
            rows = self.trade_offs(scores, numbers)
            return np.asarray(rows + abs(rows) * _DIP_COST * self.genome.dips(genes * self.steps)[:, None])
        totals = self._with_rule_cost(scores, numbers)
        # Sampling surfaces takes time. The worse half seldom breeds, and is charged like the worst of the better half.
        better = np.argsort(totals, kind="stable")[: (len(genes) + 1) // 2]
        measured = self.genome.dips(genes[better] * self.steps)
        dips = np.full(len(genes), measured.max())
        dips[better] = measured
        return np.asarray(totals + abs(totals) * _DIP_COST * dips)

    def validate(self) -> None:
        """Score what the method recommends now on the validation episodes."""
        if self.generation and self.evaluations > self.history[-1].evaluations:
            self.consider(self.method.best * self.steps)

    def consider(self, genes: Floats) -> None:
        """Score these genes on the validation episodes, which makes them a possible result."""
        self.history.append(self._validated(genes))

    def trade_offs(self, scores: Scores, numbers: Floats) -> Floats:
        """A row for each candidate: how far it is from acceptable, and then each objective in the order named."""
        measured, rules = iter(scores.trade_offs.T), self.genome.rule_counts(numbers)
        named = [rules if name == "rules" else next(measured) for name in self.context.settings.objectives]
        # The score grades candidates that fail equally often.
        return np.column_stack([np.where(scores.violation > 0, abs(scores.score), 0.0), *named])

    def _with_rule_cost(self, scores: Scores, numbers: Floats) -> Floats:
        return scores.score + abs(scores.score) * self._rule_price * self.genome.rule_counts(numbers)

    def _scores(self, genes: Floats, seeds: Integers) -> Floats:
        numbers = self.genome.decode(genes)
        return self._with_rule_cost(self.context.score(self.scorer, numbers, seeds), numbers)

    def _validated(self, genes: Floats) -> Recommendation:
        genes = self.genome.monotone(genes)
        numbers = self.genome.decode(genes[None])
        if self.genome.parameter_space.dips(self.genome.values(genes[None]))[0]:
            # Only a new structure can dip before any of its parameters has moved.
            return Recommendation(self.evaluations, genes, math.inf, 0)
        if not self.context.settings.quantised:
            scores = self.context.score(self.scorer, numbers, self.context.validation)
        else:
            try:
                scores = self.context.validate_in_integers(self.scorer, self.genome.build(genes))
            except FuzzyctlError:
                if not genes.any():
                    raise
                # It cannot be exported, so it cannot be the result.
                return Recommendation(self.evaluations, genes, math.inf, self.context.sizes.validation)
        return Recommendation(
            self.evaluations, genes, float(self._with_rule_cost(scores, numbers)[0]), int(scores.failures[0])
        )

    def _ranked(self) -> list[Recommendation]:
        """The recommendations that fail no more often than the start, the best and earliest first."""
        return sorted((m for m in self.history if m.failures <= self.start.failures), key=lambda m: m.score)

    def undo_useless_changes(self) -> None:
        """Undo the changes that do no good, such as those to rules that never fire, which have only drifted."""
        best, stages = self.best, self._undoing_stages(self.best.genes)
        tolerated = best.score + min(2 * _HARMLESS * abs(best.score), (self.start.score - best.score) / 20)
        # The validation episodes have the last word. Bisection finds how many changes they let go, trying all first.
        accepted, refused, count = 0, len(stages) + 1, len(stages)
        while count > accepted:
            trial = self._validated(stages[count - 1])
            if trial.score <= tolerated and trial.failures <= best.failures:
                self._simplified, accepted = trial, count
            else:
                refused = count
            count = (accepted + refused) // 2

    def _undoing_stages(self, genes: Floats) -> list[Floats]:
        """The genes with one change after another undone, the slightest first, for as long as that is harmless."""
        genes, seeds = self.genome.canonical(genes), self.context.validation[: _UNDOING * self.context.sizes.episodes]
        (own,) = self._scores(genes[None], seeds)
        allowed, candidates = own + _HARMLESS * abs(own), self.genome.space.switches == 0
        stages: list[Floats] = []
        # Order may hold a number back until its neighbour has returned, so this takes several rounds.
        for _ in range(_UNDOING_ROUNDS):
            changed = np.flatnonzero(genes * candidates)
            if not 0 < len(changed) <= _MOST_SINGLY:
                break
            # Each row marks the gene of one change.
            undone = np.arange(len(genes)) == changed[:, None]
            singly = self._scores(genes * ~undone, seeds)
            candidates[changed[singly > allowed]] = False
            order = [k for k in np.argsort(abs(singly - own), kind="stable") if singly[k] <= allowed]
            trials = genes * ~np.logical_or.accumulate(undone[order])
            harmless = trials[self._scores(trials, seeds) <= allowed] if order else trials
            if not len(harmless):
                break
            stages += list(harmless)
            genes = self.genome.canonical(harmless[-1])
        return stages

    def result(self) -> Controller | None:
        """The best controller found, or None if nothing beat the start."""
        return self.better_than(self)

    def better_than(self, origin: "Search") -> Controller | None:
        """The best that beats the start of `origin`, with no new gap and no more failures."""
        for recommendation in [*filter(None, [self._simplified]), *self._ranked()]:
            if recommendation.score < origin.start.score and recommendation.failures <= origin.start.failures:
                controller = self.genome.build(recommendation.genes)
                if not opens_hole(origin.genome.start, controller) and self._fails_no_more(
                    recommendation.genes, origin
                ):
                    return controller
        return None

    def _fails_no_more(self, genes: Floats, origin: "Search") -> bool:
        """Compares failures on many more episodes, since validation would miss one in a thousand."""
        failures = self._confirmed_failures(genes) if self._met_failure else 0
        return failures == 0 or failures <= origin._start_failures

    @cached_property
    def _start_failures(self) -> float:
        return self._confirmed_failures(self.start.genes)

    def _confirmed_failures(self, genes: Floats) -> float:
        seeds = self.context.split.confirmation_seeds(self.context.sizes.confirmation)
        return float(self.context.score(self.real_scorer, self.genome.decode(genes[None]), seeds).failures[0])

    @cached_property
    def real_scorer(self) -> Scorer:
        """A scorer with the scenario's own limits, rather than the narrowed ones."""
        return Scorer(self.context.scenario, self.genome.controller, self.genome.addresses, self.context.objective)
