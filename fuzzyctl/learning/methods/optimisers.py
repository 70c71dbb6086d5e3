"""The two minimisers that the methods share. Both keep each parameter within its bounds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve

from fuzzyctl.arrays import Floats

Step = Callable[[Floats, float], bool]
"""Takes the parameters after a step and their mean squared error, and says whether to go on."""

LEAST_NOISE = 1e-11
"""The mean squared error below which the pull to the prior stops shrinking, so that the equations stay solvable."""


@dataclass(frozen=True)
class Prior:
    """Where parameters stay when the rows say nothing about them, and how far they may be expected to stray.

    The pull is the noise over the spread squared, as in Bayesian regression. It fades as the fit gets exact, and
    on noisy rows it stops consequents from growing large and cancelling, which no fixed-point form could hold.
    """

    centre: Floats
    spread: Floats

    def pull(self, mean_square: float) -> Floats:
        return max(mean_square, LEAST_NOISE) / self.spread**2


def solve(matrix: Floats, diagonal: Floats, right: Floats) -> Floats:
    """Solve normal equations with `diagonal` added. Ones that rounding has made singular get a little more."""
    for extra in (0.0, 1e-12, 1e-8):
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] += diagonal + extra * matrix.trace()
        try:
            factor = cho_factor(shifted.T, lower=True, overwrite_a=True, check_finite=False)
        except LinAlgError:
            continue
        return cho_solve(factor, right, check_finite=False)
    return np.full_like(right, np.nan)


def levenberg_marquardt(
    errors: Callable[[Floats], Floats],
    normal_equations: Callable[[Floats], tuple[Floats, Floats]],
    start: Floats,
    bounds: tuple[Floats, Floats],
    prior: Prior,
    steps: int,
    stepped: Step,
) -> None:
    """Minimise the squared `errors` and the pull. `normal_equations` gives JᵀJ and Jᵀe for the outputs' Jacobian J."""
    values, residual, damping = start, errors(start), 1e-4
    for _ in range(steps):
        pull = prior.pull(float(np.mean(residual**2)))
        cost = residual @ residual + pull @ (values - prior.centre) ** 2
        matrix, downhill = normal_equations(values)
        downhill = downhill - pull * (values - prior.centre)
        free = ~np.where(downhill < 0, values <= bounds[0], values >= bounds[1])
        matrix, size = matrix[np.ix_(free, free)], matrix.trace() / len(matrix)
        while True:
            if damping > 1e4 or not free.any():
                return
            trial = values.copy()
            trial[free] += solve(matrix, pull[free] + damping * size, downhill[free])
            trial = np.clip(trial, *bounds)
            residual = errors(trial)
            gain = cost - residual @ residual - pull @ (trial - prior.centre) ** 2
            if gain > 0:
                break
            damping *= 4
        values, damping = trial, damping / 3
        if not stepped(values, float(np.mean(residual**2))) or gain < 1e-7 * cost:
            return


def descend(
    gradient: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    bounds: tuple[Floats, Floats],
    steps: int,
    stepped: Step,
) -> None:
    """Follow the `gradient` of a mean squared error. L-BFGS chooses the steps, so there is no rate to tune."""
    # Importing it takes a fifth of a second, which the other methods need not pay.
    from scipy.optimize import minimize

    def callback(intermediate_result: Any) -> None:
        if not stepped(intermediate_result.x.copy(), intermediate_result.fun):
            raise StopIteration

    limits: Any = np.column_stack(bounds)
    options: Any = {"maxiter": steps, "ftol": 1e-12, "gtol": 1e-10}
    minimize(gradient, start, jac=True, method="L-BFGS-B", bounds=limits, callback=callback, options=options)
