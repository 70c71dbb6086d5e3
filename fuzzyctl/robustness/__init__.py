"""Stability: equilibria, linear models, poles and margins, and the search for the worst episode."""

from fuzzyctl.robustness.assessment import Stability, assess, stability
from fuzzyctl.robustness.conditions import Conditions, ConditionSpace
from fuzzyctl.robustness.limit_cycles import LimitCycle
from fuzzyctl.robustness.loop_model import LoopModel, Rest
from fuzzyctl.robustness.margins import LinearLoop, Margins
from fuzzyctl.robustness.obstacles import NoLinearModelError, Obstacle
from fuzzyctl.robustness.operating_points import OperatingPoint, WorstMargin
from fuzzyctl.robustness.plant_model import Equilibrium, Linearisation, PlantModel
from fuzzyctl.robustness.proof.certificate import Certificate
from fuzzyctl.robustness.worst_episode import WorstEpisode, find_worst_episode

__all__ = [
    "Certificate",
    "ConditionSpace",
    "Conditions",
    "Equilibrium",
    "LimitCycle",
    "LinearLoop",
    "Linearisation",
    "LoopModel",
    "Margins",
    "NoLinearModelError",
    "Obstacle",
    "OperatingPoint",
    "PlantModel",
    "Rest",
    "Stability",
    "WorstEpisode",
    "WorstMargin",
    "assess",
    "find_worst_episode",
    "stability",
]
