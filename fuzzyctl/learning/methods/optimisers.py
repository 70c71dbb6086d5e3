"""The two minimisers that the methods share: Levenberg-Marquardt, and L-BFGS-B."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from fuzzyctl.arrays import Floats
from fuzzyctl.learning.data.rows import Rows
from fuzzyctl.learning.data.task import EpochReport, Model

LEAST_NOISE = 1e-11
"""The mean squared error below which the prior's penalty stops shrinking, so that the equations stay solvable."""


@dataclass(frozen=True)
class Prior:
    """A Gaussian prior: where parameters stay when the rows say nothing about them, and how far they may stray.

    As in Bayesian regression, it adds a ridge penalty of the noise's variance over the spread squared. That fades as
    the fit gets exact. On noisy rows it stops consequents from growing large and cancelling each other, which no
    fixed-point form could hold.
    """

    centre: Floats
    spread: Floats

    def ridge(self, mean_square: float) -> Floats:
        """Each parameter's penalty for its squared distance from the centre, if the noise has this `mean_square`."""
        return max(mean_square, LEAST_NOISE) / self.spread**2


class LeastSquaresModel(Model, Protocol):
    """What Levenberg-Marquardt needs of a model. `variants.Variant` describes each member."""

    @property
    def values(self) -> Floats: ...

    @property
    def bounds(self) -> tuple[Floats, Floats]: ...

    @property
    def units(self) -> Floats: ...

    def with_values(self, values: Floats) -> Self: ...

    def normal_equations(self, rows: Rows) -> tuple[Floats, Floats]: ...


M = TypeVar("M", bound=LeastSquaresModel)


def solve(matrix: Floats, diagonal: Floats, right: Floats) -> Floats:
    """Solve (`matrix` + `diagonal`)·x = `right`. If rounding made that singular, the diagonal is raised a little."""
    for extra in (0.0, 1e-12, 1e-8):
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] += diagonal + extra * matrix.trace()
        try:
            factor = cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)
        except LinAlgError:
            continue
        return cho_solve(factor, right, check_finite=False)
    return np.full_like(right, np.nan)


def levenberg_marquardt(model: M, rows: Rows, steps: int, report: EpochReport[M], *, prior: Prior) -> M:
    """Minimise the summed squared errors plus the prior's penalty, and return the last model.

    Args:
        model: The model to start from.
        rows: The training rows.
        steps: The most steps.
        report: Is given the model after each step.
        prior: Has a centre and a spread for each of the model's values.
    """
    errors, damping, (low, high) = model.errors(rows), 1e-4, model.bounds
    for _ in range(steps if len(low) else 0):
        values, ridge = model.values, prior.ridge(float(np.mean(errors**2)))
        cost = errors @ errors + ridge @ (values - prior.centre) ** 2
        matrix, downhill = model.normal_equations(rows)
        downhill = downhill - ridge * (values - prior.centre)
        free = ~np.where(downhill < 0, values <= low, values >= high)
        # Measured in the model's units, the damping is the same for every value.
        curvature = np.mean(matrix.diagonal() * model.units**2) / model.units[free] ** 2
        matrix = matrix[np.ix_(free, free)]
        while True:
            if damping > 1e4 or not free.any():
                return model
            moved = values.copy()
            moved[free] += solve(matrix, ridge[free] + damping * curvature, downhill[free])
            trial = model.with_values(moved if np.isfinite(moved).all() else values)
            errors = trial.errors(rows)
            gain = cost - errors @ errors - ridge @ (trial.values - prior.centre) ** 2
            if gain > 0:
                break
            damping *= 4
        model, damping = trial, damping / 3
        if not report(model, float(np.mean(errors**2))) or gain < 1e-7 * cost:
            break
    return model


def descend(
    gradient: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    bounds: tuple[Floats, Floats],
    steps: int,
    report: Callable[[Floats, float], bool],
) -> None:
    """Minimise a cost by L-BFGS-B, which chooses its own step lengths.

    Args:
        gradient: Gives the cost and its gradient for some values.
        start: The first values.
        bounds: The least and the greatest of each value.
        steps: The most steps.
        report: Is given the values and their cost after each step, and says whether to go on.
    """
    # Importing it takes a fifth of a second, which the other methods need not pay.
    from scipy.optimize import minimize

    def callback(intermediate_result: Any) -> None:
        if not report(intermediate_result.x.copy(), intermediate_result.fun):
            raise StopIteration

    limits: Any = np.column_stack(bounds)
    options: Any = {"maxiter": steps, "ftol": 1e-12, "gtol": 1e-10}
    minimize(gradient, start, jac=True, method="L-BFGS-B", bounds=limits, callback=callback, options=options)
