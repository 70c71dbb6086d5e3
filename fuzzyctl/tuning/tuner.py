"""`tune`: search for a better controller, do the same for the baseline, and test them all on unseen episodes."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from fuzzyctl.display import number
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike
from fuzzyctl.formats import ControllerLike
from fuzzyctl.model import Controller, Range
from fuzzyctl.parameters import Tunable
from fuzzyctl.sim import Comparison, Loop, Progress, Scenario, ScenarioLike, load_scenario
from fuzzyctl.tuning.blank import blank_controller
from fuzzyctl.tuning.checkpoint import Checkpoint, digest
from fuzzyctl.tuning.cluster import Cluster
from fuzzyctl.tuning.context import Context
from fuzzyctl.tuning.front import Front, validated_front
from fuzzyctl.tuning.genome import Genome
from fuzzyctl.tuning.methods.registry import DEFAULT_METHOD, METHODS
from fuzzyctl.tuning.results import Tuning
from fuzzyctl.tuning.scoring import Scorer
from fuzzyctl.tuning.search import Budget, Search
from fuzzyctl.tuning.settings import Settings, read_settings, space_options
from fuzzyctl.tuning.structure import StructureSearch


def tune(
    scenario: ScenarioLike,
    controller: ControllerLike | None = None,
    *,
    method: str | None = None,
    parts: Sequence[str] | None = None,
    freeze: Sequence[str] | None = None,
    bounds: Mapping[str, Range] | None = None,
    symmetry: bool | None = None,
    readable: bool | None = None,
    evaluations: int | None = None,
    seconds: float | None = None,
    population: int | None = None,
    step: float | None = None,
    episodes: int | None = None,
    validation: int | None = None,
    test: int | None = None,
    tail: float | None = None,
    constraints: Mapping[str, float] | None = None,
    margin: float | None = None,
    objectives: Sequence[str] | None = None,
    rule_cost: float | None = None,
    quantised: bool | None = None,
    baseline: bool | None = None,
    checkpoint: PathLike | None = None,
    scheduler: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Tuning:
    """Tune a controller in closed loop, and compare it with its start and an equally tuned baseline.

    The options from `method` to `baseline` are also the keys of the scenario's [tuning] table, which gives their
    defaults. Ctrl-C ends the search, and the result is then the best so far.

    Args:
        scenario: A scenario, its file or a built-in name.
        controller: The controller to start from. By default it is the scenario's own.
        method: "cma-es" (the default), "ga", "binary-ga", "de", "pso", "nsga2", "karr", "ishibuchi" or "structure".
        parts: What to tune, as kinds or names; `parameters` lists them.
        freeze: What to leave as it is, as kinds or names.
        bounds: The least and greatest value of numbers, by name.
        symmetry: Keep a system odd or even in the inputs in which it is so. True by default.
        readable: Keep monotone surfaces monotone, and sets apart and within their signals' ranges. True by default.
        evaluations: The budget in candidates.
        seconds: The budget in time. With both budgets, the first to run out ends the search.
        population: The number of candidates in a generation.
        step: The size of the first steps. Above 1 explores, and below 1 polishes.
        episodes: How many episodes score each candidate.
        validation: How many episodes choose the result.
        test: How many episodes measure the result.
        tail: Minimise the mean cost of only this share of the episodes, the worst ones.
        constraints: The most that the mean of each of these metrics may be.
        margin: The share by which the scenario's limits are narrowed during the search.
        objectives: For "nsga2", two or more of "error", "effort", "rules", "cost" and any metric.
        rule_cost: The share by which as many rules as the start has raise the score.
        quantised: Choose and measure the result as the exported integer controller.
        baseline: Whether to tune the scenario's baseline too. True by default.
        checkpoint: A file that logs every score. If it exists, the run resumes from it.
        scheduler: The address of a dask scheduler whose workers run the episodes.
        seed: The same seed gives the same result.
        threads: How many threads run episodes. By default there is one for each core.
        progress: Called with the share of the work that is done, and a short remark.
    """
    options = {key: value for key, value in locals().items() if key in Settings.model_fields}
    scenario = load_scenario(scenario)
    settings, genome = _prepared(scenario, controller, options)
    context = Context(scenario, genome.start, settings, seed, threads)
    run = _Run(context, genome, progress or (lambda share, remark: None))
    with ExitStack() as stack:
        if scheduler is not None:
            context.cluster = stack.enter_context(Cluster(scheduler))
        if checkpoint is not None:
            context.checkpoint = Checkpoint(checkpoint, _identity(context, genome.start))
        # Linear algebra on several threads would round differently, and take cores from the episodes.
        stack.enter_context(threadpool_limits(1))
        return run.finish()


def parameters(scenario: ScenarioLike, controller: ControllerLike | None = None, **options: Any) -> list[Tunable]:
    """Every number of a controller that could be tuned, and whether `tune` with these options would.

    Args:
        scenario: A scenario, its file or a built-in name.
        controller: The controller to start from. By default it is the scenario's own.
        **options: Any of the options of `tune` from `method` to `baseline`.
    """
    _, genome = _prepared(load_scenario(scenario), controller, options)
    return genome.parameter_space.tunables


def _prepared(
    scenario: Scenario, controller: ControllerLike | None, options: dict[str, Any]
) -> tuple[Settings, Genome]:
    unnamed = controller is None and scenario.settings.controller is None
    start = blank_controller(scenario) if unnamed else scenario.open_controller(controller)
    if _lacks_rules(start) and not options.get("method"):
        options = options | {"method": "structure"}
    settings, selection = read_settings(scenario, start, options)
    return settings, Genome(start, selection, **space_options(scenario, settings))


def _lacks_rules(controller: Controller) -> bool:
    return any(not system.rules for system in controller.systems)


def _identity(context: Context, start: Controller) -> dict[str, str]:
    """A digest of each thing that must be the same for a checkpoint to be resumed."""
    scenario = context.scenario
    tables = {key: value for key, value in scenario.document.data.items() if key not in ("tuning", "learning")}
    behaviour = Scorer(scenario, start).run(np.empty((1, 0)), context.validation[:8]).cost
    return {
        "scenario": digest(tables),
        "controller": digest(start),
        "seed": str(context.seed),
        "choice of settings": digest(
            context.settings.model_dump(exclude={"evaluations", "seconds", "test", "baseline"})
        ),
        "plant": digest([f"{cost:.6g}" for cost in behaviour[0]]),
    }


class _Run:
    """One call of `tune`."""

    def __init__(self, context: Context, genome: Genome, progress: Progress) -> None:
        self.context, self.genome, self.start, self.progress = context, genome, genome.start, progress
        self.began = time.perf_counter()
        scenario, settings = context.scenario, context.settings
        if _lacks_rules(self.start) and settings.method != "structure":
            raise FuzzyctlError("there are no rules to tune", "Give a controller that has some, or --method structure.")
        if not len(self.genome.space):
            fix = "Choose other parts, or freeze less; `tune --list` shows what the controller has."
            raise FuzzyctlError(f"there is nothing to tune in '{self.start.name}'", fix)
        self.baseline = scenario.open_baseline() if settings.baseline else None
        self.baseline_genome = None
        if self.baseline == self.start:
            self.baseline = None
        if self.baseline and settings.baseline:
            Loop(scenario, self.baseline)  # Refuses one that does not fit the scenario, before the search.
            with scenario.document.at("tuning", "baseline"):
                genome = Genome(
                    self.baseline,
                    settings.baseline.selection(),
                    **space_options(scenario, settings),
                )
            self.baseline_genome = genome if len(genome.space) else None
        self.searches: dict[str, Search] = {}
        self.front: Front | None = None

    def finish(self) -> Tuning:
        settings = self.context.settings
        kind = StructureSearch if settings.method == "structure" else Search
        search = self.searches["tuned"] = kind(self.context, self.genome, METHODS[settings.method].method)
        try:
            stop = self._search(search)
            return self._result(stop)
        except KeyboardInterrupt:
            search.validate()
            if settings.method == "nsga2" and search.generation:
                self.front = self.front or validated_front(search)
            return self._result("interrupted")

    def _search(self, search: Search) -> str:
        context, settings = self.context, self.context.settings
        evaluations = math.inf if settings.seconds and not settings.evaluations else context.sizes.evaluations
        own_share = 0.6 if self.baseline_genome else 1.0
        budget = Budget(
            evaluations, context.checkpoint.seconds, context.checkpoint.seconds + (settings.seconds or math.inf)
        )
        search.run(budget, self._reporter(0.0, own_share, "best"))
        if settings.method == "nsga2":
            self.front = validated_front(search)
        search.undo_useless_changes()
        if self.baseline_genome:
            # Methods that are about fuzzy rules, or about a front, would be unfair to a PID.
            general = METHODS[settings.method].parts is None and not self.front
            baseline_search = Search(
                context, self.baseline_genome, METHODS[settings.method if general else DEFAULT_METHOD].method
            )
            baseline_search.run(Budget(search.evaluations), self._reporter(own_share, 1.0, "baseline's best"))
            self.searches["tuned baseline"] = baseline_search
        return "evaluations" if search.evaluations >= evaluations else "seconds"

    def _reporter(self, first: float, last: float, words: str) -> Callable[[float, float], None]:
        def report(share: float, score: float) -> None:
            broken = self.context.settings.constraints and score > 2 * self.context.scenario.failure_cost
            remark = "constraints not met yet" if broken else f"{words} cost {number(score)}"
            self.progress(first + share * (last - first), remark)

        return report

    def _result(self, stop: str) -> Tuning:
        context, search = self.context, self.searches["tuned"]
        tuned = search.result()
        controllers = {"start": self.start, "tuned": tuned or self.start}
        if self.baseline:
            controllers["baseline"] = self.baseline
            if baseline_search := self.searches.get("tuned baseline"):
                controllers["tuned baseline"] = baseline_search.result() or self.baseline
        test = self._test(controllers)
        self.progress(1.0, f"cost {number(test['tuned'].cost)}, from {number(test['start'].cost)}")
        return Tuning(
            context.settings.method,
            controllers["tuned"],
            self.start,
            test,
            context.split,
            tuned is not None,
            {label: np.array([(m.evaluations, m.score) for m in s.history]) for label, s in self.searches.items()},
            self.front,
            context.settings,
            context.objective,
            context.sizes,
            context.seed,
            search.gene_count,
            search.evaluations,
            time.perf_counter() - self.began,
            stop,
        )

    def _test(self, controllers: dict[str, Controller]) -> Comparison:
        context, quantised = self.context, self.context.settings.quantised
        scenario = context.scenario
        if context.objective.metrics:
            scenario = scenario.changed({"metrics": [*scenario.settings.metrics, *context.objective.metrics]})
        runner = context.cluster.runner if context.cluster and not quantised else None
        tested = {label: context.twin(one) if quantised else one for label, one in controllers.items()}
        return context.split.compare(scenario, tested, traces=1, threads=context.threads, runner=runner)
