"""Plants, sensors and actuators, scenarios, the closed loop and its metrics."""

from fuzzyctl.engine.elementary import cos, exp, log, sin, tanh
from fuzzyctl.sim.callbacks import python_stepper
from fuzzyctl.sim.comparison import Comparison, Difference, compare, paired_difference
from fuzzyctl.sim.environments import ScenarioEnv, ScenarioVectorEnv
from fuzzyctl.sim.experiment import Experiment, Outcome
from fuzzyctl.sim.loop import Loop
from fuzzyctl.sim.plant import Action, Parameter, Plant, Quantity, State
from fuzzyctl.sim.plant_sources import load_plant
from fuzzyctl.sim.randomness import episode_seeds
from fuzzyctl.sim.scenario import Scenario, ScenarioLike, load_scenario
from fuzzyctl.sim.simulation import Simulation, simulate

__all__ = [
    "Action",
    "Comparison",
    "Difference",
    "Experiment",
    "Loop",
    "Outcome",
    "Parameter",
    "Plant",
    "Quantity",
    "Scenario",
    "ScenarioEnv",
    "ScenarioLike",
    "ScenarioVectorEnv",
    "Simulation",
    "State",
    "compare",
    "cos",
    "episode_seeds",
    "exp",
    "load_plant",
    "load_scenario",
    "log",
    "paired_difference",
    "python_stepper",
    "simulate",
    "sin",
    "tanh",
]
