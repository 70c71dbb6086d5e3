"""Plants, sensors and actuators, scenarios, the closed loop and its metrics."""

from numpy import cos, exp, log, sin, tanh

from fuzzyctl.sim.comparison import Comparison, Difference, compare, paired_difference
from fuzzyctl.sim.gym.environments import ScenarioEnv, ScenarioVectorEnv
from fuzzyctl.sim.loop.experiment import Experiment, Outcome
from fuzzyctl.sim.loop.loop import Loop
from fuzzyctl.sim.loop.python_controllers import python_stepper
from fuzzyctl.sim.loop.randomness import episode_seeds
from fuzzyctl.sim.plants.plant import Action, Parameter, Plant, Quantity, State
from fuzzyctl.sim.plants.sources import load_plant
from fuzzyctl.sim.scenarios.scenario import Scenario, ScenarioLike, load_scenario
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
