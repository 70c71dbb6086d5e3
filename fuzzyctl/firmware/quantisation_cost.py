"""What integers cost in closed loop, beside floating point on the same episodes."""

import math
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.display import aligned, number
from fuzzyctl.sim import Comparison, Simulation, mean_of_finite, paired_difference

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FLOATING = "floating point"

#: A limit cycle crosses its trend at least this often.
_CROSSINGS = 4
#: A limit cycle has at least this many times the ripple of floating point.
_RIPPLE_RATIO = 2.0
#: A ripple below this share of a signal's size is only the rounding of the simulation itself.
_ROUNDING = 1e-9


def ripple(values: Floats) -> tuple[float, int]:
    """The peak-to-peak size of a lasting oscillation in `values` about their trend, and how often it crosses that.

    The signal's second half is cut into four parts, and the calmest counts, so that one late disturbance does not.
    """
    length = len(values) // 8
    if length <= _CROSSINGS:
        return math.nan, 0
    parts, samples = values[-4 * length :].reshape(4, length), np.arange(length) - (length - 1) / 2
    residuals = parts - parts.mean(axis=1, keepdims=True) - np.outer(parts @ samples / (samples @ samples), samples)
    calmest = min(residuals, key=np.ptp)
    if np.ptp(calmest) <= _ROUNDING * np.abs(parts).max():
        return 0.0, 0
    return float(np.ptp(calmest)), int(np.count_nonzero(np.diff(calmest > 0)))


def _ripples(result: Simulation, name: str) -> Floats:
    """Two rows with a column for each recorded episode: the ripple's size (NaN after a failure) and its crossings."""
    pairs = [
        (math.nan, 0) if failed else ripple(trace[~np.isnan(trace)])
        for trace, failed in zip(result.signals[name], result.failed, strict=False)
    ]
    return np.array(pairs, float).reshape(-1, 2).T


@dataclass(frozen=True, eq=False, repr=False)
class FirmwareSimulation(Simulation):
    """The episodes of a controller in integers."""

    #: "twin", "c" or a target.
    firmware: str
    #: The same episodes under the floating-point controller.
    floating: Simulation

    @classmethod
    def of(cls, integers: Simulation, firmware: str, floating: Simulation) -> Self:
        """Join two simulations of the same episodes.

        Args:
            integers: The simulation with the controller in integers.
            firmware: What ran the integers: "twin", "c" or a target.
            floating: The simulation with the controller in floating point.
        """
        own: dict[str, Any] = {field.name: getattr(integers, field.name) for field in fields(integers)}
        return cls(**own, firmware=firmware, floating=floating)

    @property
    def cost_change(self) -> float:
        """The relative change of the mean cost against floating point: 0.01 is 1% worse."""
        return (self.cost - self.floating.cost) / abs(self.floating.cost) if self.floating.cost else math.nan

    @property
    def new_failures(self) -> list[int]:
        """The seeds of the episodes that fail only in integers."""
        return list(self.seeds[self.failed & ~self.floating.failed].tolist())

    @cached_property
    def ripples(self) -> dict[str, dict[str, Any]]:
        """For each goal and action, the mean ripple in both runs and the seeds of episodes with a new limit cycle."""
        found = {}
        for name in (*self.scenario.goals, *self.scenario.actuators):
            (integer, crossings), (floating, _) = _ripples(self, name), _ripples(self.floating, name)
            both = np.isfinite(integer + floating)
            cycling = (integer > _RIPPLE_RATIO * floating) & (crossings >= _CROSSINGS)
            found[name] = {
                "floating": mean_of_finite(floating[both]),
                "firmware": mean_of_finite(integer[both]),
                "unit": self.units[name],
                "episodes": int(both.sum()),
                "limit_cycle_seeds": self.seeds[np.flatnonzero(cycling)].tolist(),
            }
        return found

    def _steady_errors(self) -> dict[str, dict[str, Any]]:
        errors = {}
        for name in self.scenario.goals:
            metric = f"{name}.steady_error"
            integer, floating = self.metrics[metric], self.floating.metrics[metric]
            both = np.isfinite(integer + floating)
            means = {"floating": mean_of_finite(floating[both]), "firmware": mean_of_finite(integer[both])}
            errors[name] = means | {"unit": self.units[metric]}
        return errors

    def summary(self) -> dict[str, Any]:
        """What `--json` prints: the usual results, and the comparison under "quantisation"."""
        quantisation = {
            "floating_cost": self.floating.cost,
            "cost_change": self.cost_change,
            "cost_difference": asdict(paired_difference(self.costs, self.floating.costs)),
            "floating_failures": self.floating.failures,
            "new_failure_seeds": self.new_failures,
            "steady_error": self._steady_errors(),
            "ripple": self.ripples,
        }
        return super().summary() | {"firmware": self.firmware, "quantisation": quantisation}

    def quantisation_table(self, title: str = "what quantisation costs") -> str:
        """Cost, failures, steady errors and ripple in both runs, as a table of text.

        Args:
            title: The heading of the first column.
        """
        change = f"{self.cost_change:+.2%}, " if math.isfinite(self.cost_change) else ""
        difference = paired_difference(self.costs, self.floating.costs)
        interval = f" with 95% in [{number(difference.low, '+')}, {number(difference.high, '+')}]"
        remark = f"{change}a difference of {number(difference.mean, '+')}{interval if difference.pairs > 1 else ''}"
        rows = [
            [title, FLOATING, self.firmware, "unit", ""],
            ["cost", number(self.floating.cost), number(self.cost), "", remark],
            ["failures", f"{self.floating.failures:,}", f"{self.failures:,}", "", _count("new", self.new_failures)],
        ]
        for name, error in self._steady_errors().items():
            rows.append([f"{name}.steady_error", *_cells(error), ""])
        for name, found in self.ripples.items():
            cycles = _count(
                f"of {found['episodes']} recorded episodes in a new limit cycle", found["limit_cycle_seeds"]
            )
            rows.append(
                [f"{name}.ripple", *_cells(found), cycles or ("no new limit cycle" if found["episodes"] else "")]
            )
        return aligned(rows)

    def __str__(self) -> str:
        return f"firmware in the loop: {self.firmware}\n{super().__str__()}\n\n{self.quantisation_table()}"

    def plot(self, *panels: str) -> "Figure":
        """Draw the first episode in floating point and in integers. Only floating point shows inner signals.

        Args:
            *panels: As for `Simulation.plot`.
        """
        from fuzzyctl.sim.figures import plot_responses

        return plot_responses({FLOATING: self.floating, self.firmware: self}, panels=panels)


def _cells(pair: dict[str, Any]) -> list[str]:
    return [number(pair["floating"]), number(pair["firmware"]), pair["unit"]]


def _count(words: str, seeds: list[int]) -> str:
    return f"{len(seeds):,} {words}, the first with seed {seeds[0]}" if seeds else ""


@dataclass(frozen=True, eq=False, repr=False)
class FirmwareComparison(Comparison):
    """Controllers in integers. Each result is a `FirmwareSimulation`."""

    def __str__(self) -> str:
        runs = {label: result for label, result in self.results.items() if isinstance(result, FirmwareSimulation)}
        tables = [run.quantisation_table(f"what quantisation costs {label}") for label, run in runs.items()]
        return "\n\n".join([f"firmware in the loop: {runs[self.reference].firmware}\n{super().__str__()}", *tables])
