"""A brushed DC motor behind an H-bridge, with friction and a load.

    inductance·d(current)/dt = supply·duty − resistance·current − constant·speed
    inertia·d(speed)/dt = constant·current − viscous·speed − coulomb·tanh(speed / 2 rad/s) − load
    d(angle)/dt = speed

The duty is the bridge's mean voltage as a share of the supply, so the PWM's ripple is left out. The tanh stands for the
sign of the speed, which dry friction has. The constants are our own assumptions, for a 24 V motor of about 50 W.
"""

from typing import Any

import numpy as np

from fuzzyctl.sim import Action, Parameter, Plant, State, cos, sin

CREEP = 2.0
"""rad/s: below about this speed, dry friction fades."""


def derivative(state: Any, action: Any, p: Any) -> tuple[float, float, float]:
    voltage = p.supply * action.duty - p.resistance * state.current - p.constant * state.speed
    friction = p.viscous * state.speed + p.coulomb * np.tanh(state.speed / CREEP)
    return voltage / p.inductance, (p.constant * state.current - friction - p.load) / p.inertia, state.speed


def draw(canvas: Any, state: Any, action: Any, p: Any) -> None:
    canvas.view(0, 10, 0, 6)
    canvas.gauge(1, 1, 1.2, 4, abs(action.duty), "orange", f"duty {action.duty:.2f}")
    canvas.gauge(7.8, 1, 1.2, 4, abs(state.speed) * p.constant / p.supply, "blue", f"{state.speed:.0f} rad/s")
    # The pointer is geared down, or it would turn several times between two frames.
    canvas.arrow((5, 3), (5 + 1.8 * cos(state.angle / 50), 3 + 1.8 * sin(state.angle / 50)), "ink")


plant = Plant(
    states=[State("current", "A"), State("speed", "rad/s"), State("angle", "rad")],
    actions=[Action("duty", "", (-1, 1))],
    parameters=[
        Parameter("supply", "V", 24.0),
        Parameter("resistance", "Ω", 2.0),
        Parameter("inductance", "H", 0.006),
        Parameter("constant", "N·m/A", 0.05),
        Parameter("inertia", "kg·m²", 1e-4),
        Parameter("viscous", "N·m·s", 2e-5),
        Parameter("coulomb", "N·m", 0.01),
        Parameter("load", "N·m", 0.0),
    ],
    derivative=derivative,
    draw=draw,
)
