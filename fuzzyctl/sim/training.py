"""What every search and learner in closed loop shares: its split of the episodes, and the shape of its result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from fuzzyctl.arrays import Integers
from fuzzyctl.display import Displayed
from fuzzyctl.model import Controller
from fuzzyctl.sim.comparison import Comparison, compare
from fuzzyctl.sim.loop.randomness import episode_seeds
from fuzzyctl.sim.result import Simulation
from fuzzyctl.sim.scenarios.scenario import Scenario
from fuzzyctl.sim.steppers import Contestant

if TYPE_CHECKING:
    from pandas import DataFrame

_TRAINING, _VALIDATION, _TEST, _CONFIRMATION = 1, 2, 3, 4
"""Streams of episodes. They share none with each other, or with stream 0, which `simulate` and `compare` use."""


@dataclass(frozen=True)
class EpisodeSplit:
    """Three sets of episodes that have none in common. The same seed gives every method the same three.

    Args:
        seed: Chooses the episodes.
        training: How many episodes a learner practises on, or a search scores each candidate on.
        validation: How many episodes choose the result among the candidates or snapshots.
        test: How many episodes measure the result. They have no say in it.
    """

    seed: int
    training: int
    validation: int
    test: int

    def __post_init__(self) -> None:
        # A bad count or seed is refused now, and not after the training.
        for count in (self.test, self.training or 1, self.validation):
            episode_seeds(count, self.seed)

    def training_seeds(self, count: int) -> Integers:
        """The seeds of the first `count` training episodes. A method may go on to as many as it needs."""
        return episode_seeds(count, self.seed, _TRAINING)

    def confirmation_seeds(self, count: int) -> Integers:
        """The seeds of `count` further validation episodes, on which a method may confirm its choice."""
        return episode_seeds(count, self.seed, _CONFIRMATION)

    @property
    def validation_seeds(self) -> Integers:
        """The seeds of the validation episodes."""
        return episode_seeds(self.validation, self.seed, _VALIDATION)

    @property
    def test_seeds(self) -> Integers:
        """The seeds of the test episodes."""
        return episode_seeds(self.test, self.seed, _TEST)

    def compare(self, scenario: Scenario, controllers: Mapping[str, Contestant], **options: Any) -> Comparison:
        """Run some controllers on the test episodes.

        Args:
            scenario: The scenario to run.
            controllers: Two or more, by label. The others are compared with the first.
            **options: Further arguments of `compare`, such as `threads`.
        """
        return compare(scenario, controllers, episodes=self.test, seed=self.seed, stream=_TEST, **options)


@dataclass(frozen=True, eq=False, repr=False)
class TrainingResult(Displayed):
    """What the results of `tune`, `learn`, `distill` and `repair` have in common."""

    #: The result's label in `test`. None stands for the last one.
    LABEL: ClassVar[str | None] = None

    #: The name of the method that ran.
    method: str
    #: The result. It is the start itself if nothing beat that on the validation episodes.
    controller: Controller
    #: What the run began with. A distilled student has None.
    start: Controller | None
    #: The start or the teacher, the result, and any other references, on the test episodes.
    test: Comparison
    #: The episodes that trained, validated and tested.
    split: EpisodeSplit

    @property
    def _label(self) -> str:
        return self.LABEL or list(self.test.results)[-1]

    @property
    def simulation(self) -> Simulation:
        """The result's run on the test episodes."""
        return self.test[self._label]

    @property
    def cost(self) -> float:
        """The result's mean cost on the test episodes."""
        return self.simulation.cost

    @property
    def failures(self) -> int:
        """How many of the test episodes the result fails."""
        return self.simulation.failures

    @property
    def references(self) -> dict[str, Simulation]:
        """By label, the runs of everything that the result is compared with. The start or the teacher comes first."""
        return {label: one for label, one in self.test.results.items() if label != self._label}

    def to_frame(self) -> "DataFrame":
        """The test episodes of each controller, as a data frame of pandas."""
        return self.test.to_frame()

    def summary(self) -> dict[str, Any]:
        """The figures that `--json` prints."""
        references = {label.replace(" ", "_"): one for label, one in self.references.items()}
        return {
            "method": self.method,
            "scenario": self.simulation.scenario.name,
            "seed": self.split.seed,
            "split": {"training": self.split.training, "validation": self.split.validation, "test": self.split.test},
            "cost": self.cost,
            "failures": self.failures,
            **{f"{label}_cost": one.cost for label, one in references.items()},
            **{f"{label}_failures": one.failures for label, one in references.items()},
        }
