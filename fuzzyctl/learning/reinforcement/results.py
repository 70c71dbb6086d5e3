"""What a learner in closed loop gives back."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from fuzzyctl.display import Displayed, counted
from fuzzyctl.learning.reinforcement.snapshots import Snapshot
from fuzzyctl.model import Controller
from fuzzyctl.sim import Comparison, Simulation

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Learning(Displayed):
    method: str
    #: The best snapshot.
    controller: Controller
    #: What learning began with; None for a student.
    start: Controller | None
    #: The rules of the fuzzy systems that learned.
    rules: int
    #: The start or the teacher, then the result, on episodes that had no say in it.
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

    def summary(self) -> dict[str, Any]:
        label, reference = next(iter(self.comparison.results.items()))
        return {
            "method": self.method,
            "scenario": reference.scenario.name,
            "succeeded": self.succeeded,
            "rules": self.rules,
            "episodes": len(reference.seeds),
            "cost": self.cost,
            "failures": self.failures,
            f"{label}_cost": reference.cost,
            f"{label}_failures": reference.failures,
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
            *self.notes,
        ]
        if self.failures and not best.failures:
            lines.append(f"It never failed in validation, but did in {self.failures:,} of the episodes below.")
        return "\n".join([*lines, "", str(self.comparison)])

    def plot(self) -> "Figure":
        """The learning curve, and the sets before and after."""
        from fuzzyctl.learning.reinforcement.figures import plot_learning

        return plot_learning(self)
