"""`tune`: search, then the same for the baseline, then one test of them all."""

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
from fuzzyctl.sim import Comparison, Loop, Scenario, ScenarioLike, load_scenario, simulate
from fuzzyctl.sim.experiment import Progress
from fuzzyctl.tuning.bench import Bench
from fuzzyctl.tuning.blank import blank_controller
from fuzzyctl.tuning.checkpoint import Log, digest
from fuzzyctl.tuning.cluster import Cluster
from fuzzyctl.tuning.draws import TEST
from fuzzyctl.tuning.front import Front, validated_front
from fuzzyctl.tuning.genome import Genome
from fuzzyctl.tuning.methods.registry import DEFAULT_METHOD, METHODS
from fuzzyctl.tuning.results import Tuning
from fuzzyctl.tuning.scoring import Scorer
from fuzzyctl.tuning.search import Budget, Search
from fuzzyctl.tuning.selection import Parameter
from fuzzyctl.tuning.settings import Settings, read_settings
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
    """Tune a controller, by default the scenario's own, in closed loop.

    The options from `method` to `baseline` are the keys of the scenario's [tuning] table, which gives their defaults.
    A run resumes from its `checkpoint` if that file exists. Ctrl-C ends the search and gives the best so far.
    """
    options = {key: value for key, value in locals().items() if key in Settings.model_fields}
    scenario = load_scenario(scenario)
    settings, genome = _prepared(scenario, controller, options)
    bench = Bench(scenario, genome.start, settings, seed, threads)
    run = _Run(bench, genome, progress or (lambda share, remark: None))
    with ExitStack() as stack:
        if scheduler is not None:
            bench.cluster = stack.enter_context(Cluster(scheduler))
        if checkpoint is not None:
            bench.log = Log(checkpoint, _identity(bench, genome.start))
        # Linear algebra on several threads would round differently, and take cores from the episodes.
        stack.enter_context(threadpool_limits(1))
        return run.finish()


def parameters(scenario: ScenarioLike, controller: ControllerLike | None = None, **options: Any) -> list[Parameter]:
    """Every number of a controller that could be tuned, and whether `tune` with these options would."""
    _, genome = _prepared(load_scenario(scenario), controller, options)
    return genome.parameters


def _prepared(
    scenario: Scenario, controller: ControllerLike | None, options: dict[str, Any]
) -> tuple[Settings, Genome]:
    unnamed = controller is None and scenario.settings.controller is None
    start = blank_controller(scenario) if unnamed else scenario.open_controller(controller)
    if _lacks_rules(start) and not options.get("method"):
        options = options | {"method": "structure"}
    settings, selection = read_settings(scenario, start, options)
    return settings, Genome(start, selection, symmetry=settings.symmetry, setpoints=scenario.setpoints)


def _lacks_rules(controller: Controller) -> bool:
    return any(not system.rules for system in controller.systems)


def _identity(bench: Bench, start: Controller) -> dict[str, str]:
    scenario = bench.scenario
    tables = {key: value for key, value in scenario.document.data.items() if key not in ("tuning", "learning")}
    behaviour = Scorer(scenario, start).run(np.empty((1, 0)), bench.validation[:8]).cost
    return {
        "scenario": digest(tables),
        "controller": digest(start),
        "seed": str(bench.seed),
        "choice of settings": digest(bench.settings.model_dump(exclude={"evaluations", "seconds", "test", "baseline"})),
        "plant": digest([f"{cost:.6g}" for cost in behaviour[0]]),
    }


class _Run:
    def __init__(self, bench: Bench, genome: Genome, progress: Progress) -> None:
        self.bench, self.genome, self.start, self.progress = bench, genome, genome.start, progress
        self.began = time.perf_counter()
        scenario, settings = bench.scenario, bench.settings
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
                    symmetry=settings.symmetry,
                    setpoints=scenario.setpoints,
                )
            self.baseline_genome = genome if len(genome.space) else None
        self.searches: dict[str, Search] = {}
        self.front: Front | None = None

    def finish(self) -> Tuning:
        settings = self.bench.settings
        kind = StructureSearch if settings.method == "structure" else Search
        search = self.searches["tuned"] = kind(self.bench, self.genome, METHODS[settings.method].method)
        try:
            stop = self._search(search)
            return self._result(stop)
        except KeyboardInterrupt:
            search.validate()
            if settings.method == "nsga2" and search.generation:
                self.front = self.front or validated_front(search)
            return self._result("interrupted")

    def _search(self, search: Search) -> str:
        bench, settings = self.bench, self.bench.settings
        evaluations = math.inf if settings.seconds and not settings.evaluations else bench.sizes.evaluations
        own_share = 0.6 if self.baseline_genome else 1.0
        budget = Budget(evaluations, bench.log.seconds, bench.log.seconds + (settings.seconds or math.inf))
        search.run(budget, self._reporter(0.0, own_share, "best"))
        if settings.method == "nsga2":
            self.front = validated_front(search)
        search.tidy()
        if self.baseline_genome:
            # Methods that are about fuzzy rules, or about a front, would be unfair to a PID.
            general = METHODS[settings.method].parts is None and not self.front
            rival = Search(bench, self.baseline_genome, METHODS[settings.method if general else DEFAULT_METHOD].method)
            rival.run(Budget(search.evaluations), self._reporter(own_share, 1.0, "baseline's best"))
            self.searches["tuned baseline"] = rival
        return "evaluations" if search.evaluations >= evaluations else "seconds"

    def _reporter(self, first: float, last: float, words: str) -> Callable[[float, float], None]:
        def report(share: float, score: float) -> None:
            broken = self.bench.settings.constraints and score > 2 * self.bench.scenario.failure_cost
            remark = "constraints not met yet" if broken else f"{words} cost {number(score)}"
            self.progress(first + share * (last - first), remark)

        return report

    def _result(self, stop: str) -> Tuning:
        bench, search = self.bench, self.searches["tuned"]
        tuned = search.result()
        controllers = {"start": self.start, "tuned": tuned or self.start}
        if self.baseline:
            controllers["baseline"] = self.baseline
            if rival := self.searches.get("tuned baseline"):
                controllers["tuned baseline"] = rival.result() or self.baseline
        test = self._test(controllers)
        self.progress(1.0, f"cost {number(test['tuned'].cost)}, from {number(test['start'].cost)}")
        return Tuning(
            controllers["tuned"],
            self.start,
            tuned is not None,
            test,
            {label: np.array([(m.evaluations, m.score) for m in s.history]) for label, s in self.searches.items()},
            self.front,
            bench.settings,
            bench.objective,
            bench.sizes,
            bench.seed,
            search.gene_count,
            search.evaluations,
            time.perf_counter() - self.began,
            stop,
        )

    def _test(self, controllers: dict[str, Controller]) -> Comparison:
        bench, quantised = self.bench, self.bench.settings.quantised
        scenario = bench.scenario
        if bench.objective.metrics:
            scenario = scenario.changed({"metrics": [*scenario.settings.metrics, *bench.objective.metrics]})
        options: dict[str, Any] = {"episodes": bench.sizes.test, "seed": bench.seed, "threads": bench.threads}
        if bench.cluster and not quantised:
            options["runner"] = bench.cluster.runner
        return Comparison(
            {
                label: simulate(scenario, bench.twin(one) if quantised else one, stream=TEST, traces=1, **options)
                for label, one in controllers.items()
            }
        )
