"""What a learner in closed loop returns."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from fuzzyctl.display import counted
from fuzzyctl.learning.reinforcement.references import ERROR_LAW
from fuzzyctl.learning.reinforcement.validation import Snapshot
from fuzzyctl.sim import Comparison, TrainingResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Learning(TrainingResult):
    """The result of `learn` or of `distill`. Its `controller` is the best snapshot, and comes last in `test`."""

    #: The number of rules in the fuzzy systems that learned.
    rules: int
    #: The learning curve. Its first snapshot is the start or the teacher.
    history: tuple[Snapshot, ...]
    #: The snapshot that was kept.
    best: Snapshot
    #: Why the run did not succeed, and what to try; None if it did.
    fault: tuple[str, str] | None
    #: Remarks on the run, for the user.
    notes: tuple[str, ...]

    @property
    def succeeded(self) -> bool:
        """Whether the result neither fails nor costs too much beside its references."""
        return self.fault is None

    @property
    def comparison(self) -> Comparison:
        """The same as `test`."""
        return self.test

    @property
    def validation_episodes(self) -> int:
        """How many episodes scored each snapshot."""
        return self.split.validation

    def summary(self) -> dict[str, Any]:
        """The figures that `--json` prints."""
        return super().summary() | {
            "succeeded": self.succeeded,
            "rules": self.rules,
            "episodes": self.split.test,
            "notes": list(self.notes),
            "best": asdict(self.best),
            "history": [asdict(snapshot) for snapshot in self.history],
            "comparison": self.test.summary(),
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
        """Whether the run succeeded, with the costs on which that rests."""
        others = ", ".join(f"{label.replace('_', ' ')} {one.cost:.4g}" for label, one in self.references.items())
        lines = [f"{'Success' if self.succeeded else 'No success'}: cost {self.cost:.4g}, against {others}."]
        if list(self.references) == ["start"]:
            lines.append("Nothing else is named to compare with, so a success says only that it does not fail.")
        if ERROR_LAW in self.references:
            lines.append("The error law drives the output with your fuzzy error itself, and learns nothing.")
        return "\n".join(lines)

    def plot(self) -> "Figure":
        """The learning curve, and the sets before and after."""
        from fuzzyctl.learning.figures import plot_learning

        return plot_learning(self)
