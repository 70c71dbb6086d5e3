"""The values that a controller may give an action."""

from gymnasium import spaces

from fuzzyctl.model import Range
from fuzzyctl.sim import GymnasiumPlant, Scenario


def action_range(scenario: Scenario, action: str) -> Range | None:
    """The range of an `action` in a `scenario`: its actuator's, or the first and last choice if it is discrete."""
    if limits := scenario.actuators[action].limits:
        return limits
    if not isinstance(scenario.plant, GymnasiumPlant):
        return None
    with scenario.plant.make() as env:
        space = env.action_space
    if isinstance(space, spaces.Discrete):
        space = spaces.MultiDiscrete([space.n], start=[space.start])
    if not isinstance(space, spaces.MultiDiscrete):
        return None
    position = list(scenario.actuators).index(action)
    first = float(space.start.flat[position])
    return first, first + float(space.nvec.flat[position]) - 1
