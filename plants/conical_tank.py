"""A conical tank, apex down, filled by a lagging pump through a pipe with 3 s of dead time.

    π·(slope·level)²·dlevel/dt = flow − outlet·√level
    pump_lag·dflow/dt = pump_gain·pump − flow

The level is in metres and the pump in percent. The surface grows with the square of the level, so the tank's time
constant runs from 2.5 s at 0.07 m to 440 s at 0.55 m.
"""

import math
from typing import Any

from fuzzyctl.sim import Action, Parameter, Plant, State

LOWEST, RIM = 0.02, 0.8


def derivative(state: Any, action: Any, p: Any) -> tuple[float, ...]:
    level = max(state.level, LOWEST)
    area = math.pi * (p.slope * level) ** 2
    return (state.flow - p.outlet * math.sqrt(level)) / area, (p.pump_gain * action.pump - state.flow) / p.pump_lag


def draw(canvas: Any, state: Any, action: Any, p: Any) -> None:
    canvas.view(-0.75, 0.75, -0.1, 0.95)
    surface, rim = p.slope * state.level, p.slope * RIM
    canvas.polygon([(0, 0), (-surface, state.level), (surface, state.level)], "blue")
    canvas.line([(-rim, RIM), (0, 0), (rim, RIM)])
    canvas.text(0.42, state.level, f"{state.level:.3f} m")
    canvas.gauge(-0.6, 0.1, 0.12, 0.6, action.pump / 100, "green", f"pump {action.pump:.0f} %")


plant = Plant(
    states=[State("level", "m", 0.3, bounds=(LOWEST, RIM)), State("flow", "m³/s", 1.1e-4)],
    actions=[Action("pump", "%", (0, 100), dead_time=3.0)],
    parameters=[
        Parameter("slope", "", 0.25),
        Parameter("outlet", "m^2.5/s", 2e-4),
        Parameter("pump_gain", "m³/s/%", 4e-6),
        Parameter("pump_lag", "s", 3.0),
    ],
    derivative=derivative,
    integration_step=0.25,
    draw=draw,
)
