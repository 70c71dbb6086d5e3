"""What a learner in closed loop gives back."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from fuzzyctl.display import Displayed, counted
from fuzzyctl.learning.reinforcement.references import ERROR_LAW
from fuzzyctl.learning.reinforcement.snapshots import Snapshot
from fuzzyctl.model import Controller
from fuzzyctl.sim import Comparison, Simulation

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Learning(Displayed):
    method: str
    #: The best snapshot.
    controller: Controller
    #: What learning began with; None for a student.
    start: Controller | None
    #: The rules of the fuzzy systems that learned.
    rules: int
    #: The start or the teacher, any references, and then the result, on episodes that had no say in it.
    comparison: Comparison
    #: The first is the start or the teacher.
    history: tuple[Snapshot, ...]
    best: Snapshot
    validation_episodes: int
    #: Why the run did not succeed, and what to try; None if it did.
    fault: tuple[str, str] | None
    notes: tuple[str, ...]

    @property
    def succeeded(self) -> bool:
        return self.fault is None

    @property
    def simulation(self) -> Simulation:
        """The result's half of the comparison."""
        return self.comparison[list(self.comparison.results)[-1]]

    @property
    def cost(self) -> float:
        return self.simulation.cost

    @property
    def failures(self) -> int:
        return self.simulation.failures

    @property
    def references(self) -> dict[str, Simulation]:
        """By label, what the result is set beside: the start or the teacher, and then any others."""
        return dict(list(self.comparison.results.items())[:-1])

    def summary(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "scenario": self.simulation.scenario.name,
            "succeeded": self.succeeded,
            "rules": self.rules,
            "episodes": len(self.simulation.seeds),
            "cost": self.cost,
            "failures": self.failures,
            **{f"{label}_cost": one.cost for label, one in self.references.items()},
            **{f"{label}_failures": one.failures for label, one in self.references.items()},
            "notes": list(self.notes),
            "best": asdict(self.best),
            "history": [asdict(snapshot) for snapshot in self.history],
            "comparison": self.comparison.summary(),
        }

    def __str__(self) -> str:
        last, best = self.history[-1], self.best
        lines = [
            f"{self.method}: {self.rules} rules, from sample {best.samples:,} of {last.samples:,};"
            f" {counted(last.falls, 'failure')} while learning",
            self._verdict(),
            *self.notes,
        ]
        if self.failures and not best.failures:
            lines.append(f"It never failed in validation, but did in {self.failures:,} of the episodes below.")
        return "\n".join([*lines, "", str(self.comparison)])

    def _verdict(self) -> str:
        """Success is never stated without the costs that it rests on."""
        others = ", ".join(f"{label.replace('_', ' ')} {one.cost:.4g}" for label, one in self.references.items())
        lines = [f"{'Success' if self.succeeded else 'No success'}: cost {self.cost:.4g}, against {others}."]
        if list(self.references) == ["start"]:
            lines.append("Nothing else is named to compare with, so a success says only that it does not fail.")
        if ERROR_LAW in self.references:
            lines.append("The error law drives the output with your fuzzy error itself, and learns nothing.")
        return "\n".join(lines)

    def to_frame(self) -> "DataFrame":
        """The test episodes of each controller, as a data frame of pandas."""
        return self.comparison.to_frame()

    def plot(self) -> "Figure":
        """The learning curve, and the sets before and after."""
        from fuzzyctl.learning.reinforcement.figures import plot_learning

        return plot_learning(self)
