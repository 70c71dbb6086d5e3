"""What the searches of one run of `tune` share: the scenario, the settings, the episodes, and where they run."""

from dataclasses import dataclass

from fuzzyctl.arrays import Floats, Integers
from fuzzyctl.compiler import thread_count
from fuzzyctl.engine import Stepper
from fuzzyctl.model import Controller
from fuzzyctl.sim import EpisodeSplit, Loop, Scenario
from fuzzyctl.tuning.checkpoint import Checkpoint
from fuzzyctl.tuning.cluster import Cluster
from fuzzyctl.tuning.objective import Objective, Scores, checked_metric, safety_margin, trade_off
from fuzzyctl.tuning.scoring import Scorer
from fuzzyctl.tuning.settings import Settings


@dataclass(frozen=True)
class Sizes:
    """How many episodes train, validate and test, and how many candidates are evaluated."""

    episodes: int
    validation: int
    test: int
    evaluations: int
    #: Further validation episodes, on which the result must not fail more often than the start.
    confirmation: int = 0


def _sizes(scenario: Scenario, settings: Settings, in_python: bool) -> Sizes:
    """The sizes in the settings, or else sizes that take some seconds. A plant in Python gets far smaller ones."""
    usual, samples, fewest = (Sizes(4, 24, 50, 600), 6e5, 200) if in_python else (Sizes(32, 512, 1000, 6000), 1e8, 1000)
    episodes = settings.episodes or usual.episodes
    affordable = int(round(samples / (episodes * scenario.steps), -2))
    validation = settings.validation or max(usual.validation, episodes)
    rounds = 3 if settings.method == "structure" and not in_python else 1
    return Sizes(
        episodes,
        validation,
        settings.test or usual.test,
        settings.evaluations or rounds * min(max(affordable, fewest), usual.evaluations),
        max(min(32 * validation, int(samples / 10 / scenario.steps)), validation),
    )


class Context:
    """Scores candidates for any search, on the cluster and through the checkpoint if there are any."""

    def __init__(
        self, scenario: Scenario, start: Controller, settings: Settings, seed: int, threads: int | None
    ) -> None:
        self.scenario, self.settings, self.seed, self.threads = scenario, settings, seed, thread_count(threads)
        self.sizes = _sizes(scenario, settings, Loop(scenario, start).calls_python)
        self.cluster: Cluster | None = None
        self.checkpoint = Checkpoint()
        named = settings.objectives if settings.method == "nsga2" else []
        with scenario.document.at("tuning"):
            self.objective = Objective(
                settings.tail,
                {checked_metric(name, scenario): most for name, most in settings.constraints.items()},
                safety_margin(self.sizes.validation),
                [trade_off(name, scenario) for name in named if name != "rules"],
            )
        self.split = EpisodeSplit(seed, self.sizes.episodes, self.sizes.validation, self.sizes.test)
        self.validation = self.split.validation_seeds

    def score(self, scorer: Scorer, numbers: Floats, seeds: Integers) -> Scores:
        request = scorer.program.controller, scorer.program.addresses, numbers, seeds
        return self.checkpoint.scores(request, lambda: scorer(numbers, seeds, self.threads, self.cluster))

    def validate_in_integers(self, scorer: Scorer, controller: Controller) -> Scores:
        def compute() -> Scores:
            outcome = scorer.experiment.run([self.twin(controller)], self.validation, self.threads)
            return self.objective.judge(outcome, self.scenario)

        return self.checkpoint.scores((controller,), compute)

    def twin(self, controller: Controller) -> Stepper:
        """The controller in integers, as it would be exported."""
        from fuzzyctl.firmware import quantise

        return quantise(controller, self.scenario).stepper
