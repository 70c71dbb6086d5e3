"""Why a loop cannot be shown to be stable, in plain words."""

from dataclasses import dataclass
from typing import Literal

from fuzzyctl.errors import FuzzyctlError

ObstacleKind = Literal["no smooth model", "too large", "no equilibrium", "weak actuator", "unseen state"]

STILL_POSSIBLE = "Simulation still applies: see the oscillation and the worst episode here, and `fuzzyctl report`."


@dataclass(frozen=True)
class Obstacle:
    """Why a part of the analysis is not possible, and what can still be done."""

    #: The kind of obstacle.
    kind: ObstacleKind
    #: The reason, in words.
    cause: str
    #: What the user can do instead.
    fix: str = STILL_POSSIBLE

    def __str__(self) -> str:
        return f"{self.cause}. {self.fix}"


class NoLinearModelError(FuzzyctlError):
    """A plant or a loop cannot be linearised at all.

    Args:
        obstacle: The reason.
    """

    def __init__(self, obstacle: Obstacle) -> None:
        super().__init__(obstacle.cause, obstacle.fix)
        self.obstacle = obstacle
