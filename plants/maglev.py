"""A steel ball under an electromagnet, whose coil driver lags and acts 1 ms late.

    d²gap/dt² = 9.81 − k·(current/gap)²
    lag·dcurrent/dt = drive − current

Units are SI. The ball hangs still at a current of gap·√(9.81/k), and falls away from there with a time constant of
√(gap/(2·9.81)), which is 25 ms at a gap of 12 mm.
"""

from typing import Any

from fuzzyctl.sim import Action, Parameter, Plant, State


def derivative(state: Any, action: Any, p: Any) -> tuple[float, ...]:
    pull = p.k * (state.current / max(state.gap, 1e-3)) ** 2
    return state.speed, 9.81 - pull, (action.drive - state.current) / p.lag


def draw(canvas: Any, state: Any, action: Any, p: Any) -> None:
    gap = 1000 * state.gap
    canvas.view(-45, 45, -45, 20)
    canvas.rectangle(-9, 0, 18, 14, "orange")
    canvas.circle(0, -gap - 6, 6, "grey")
    canvas.text(22, -gap, f"{gap:.1f} mm")
    canvas.gauge(-34, -30, 7, 40, state.current / 3, "green", f"{state.current:.2f} A")


plant = Plant(
    states=[State("gap", "m", 0.012), State("speed", "m/s"), State("current", "A", 1.2)],
    actions=[Action("drive", "A", (0, 3), initial=1.2, dead_time=0.001)],
    parameters=[Parameter("k", "m³/(A·s)²", 9.81e-4), Parameter("lag", "s", 0.003)],
    derivative=derivative,
    integration_step=0.0005,
    draw=draw,
)
