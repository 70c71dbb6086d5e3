"""A stirred tank in which a base neutralises an acid stream, with a carbonate buffer and 10 s of dead time.

The states are two sums of concentrations that no reaction changes: `wa` is the excess of acid, and `wb` all the
carbonate. Each stream, with the flow q and its own value w_in, mixes into them:

    volume·dw/dt = Σ q·(w_in − w)

The pH is where the charges balance, with h = 10^−pH and carbonic acid's constants K1 and K2:

    wa + 1e-14/h − h + wb·(1 + 2·K2/h)/(1 + h/K1 + K2/h) = 0

Units are mL, s and mol/L. The mixing is linear; the titration curve is not.
"""

import math
from typing import Any

from fuzzyctl.sim import Action, Parameter, Plant, Quantity, State

K1, K2 = 4.467e-7, 5.623e-11
LN_10 = 2.302585092994046


def derivative(state: Any, action: Any, p: Any) -> tuple[float, ...]:
    acid = p.acid * (3e-3 - state.wa) + p.buffer * (-3e-2 - state.wa) + action.base * (-3.05e-3 - state.wa)
    carbonate = p.acid * (0 - state.wb) + p.buffer * (3e-2 - state.wb) + action.base * (5e-5 - state.wb)
    return acid / p.volume, carbonate / p.volume


def observe(state: Any, action: Any, p: Any) -> float:
    # The charge rises with the pH, so bisection finds its zero, to 0.00003.
    low, high = 0.0, 14.0
    for _ in range(18):
        middle = 0.5 * (low + high)
        h = math.exp(-LN_10 * middle)
        charge = state.wa + 1e-14 / h - h + state.wb * (1 + 2 * K2 / h) / (1 + h / K1 + K2 / h)
        low, high = (middle, high) if charge < 0 else (low, middle)
    return 0.5 * (low + high)


def draw(canvas: Any, state: Any, action: Any, p: Any) -> None:
    ph = observe(state, action, p)
    canvas.view(0, 10, 0, 6)
    canvas.gauge(2, 1, 1.2, 4, action.base / 30, "blue", f"base {action.base:.1f} mL/s")
    canvas.gauge(6.8, 1, 1.2, 4, ph / 14, "red" if ph < 6 else "green" if ph < 8 else "blue", f"pH {ph:.2f}")
    canvas.arrow((3.8, 3), (6.2, 3), "grey")


plant = Plant(
    states=[State("wa", "M", -4.32e-4), State("wb", "M", 5.28e-4)],
    actions=[Action("base", "mL/s", (0, 30), initial=15.6, dead_time=10.0)],
    parameters=[Parameter("acid", "mL/s", 16.6), Parameter("buffer", "mL/s", 0.55), Parameter("volume", "mL", 2900.0)],
    outputs=[Quantity("ph")],
    derivative=derivative,
    observe=observe,
    integration_step=5.0,
    draw=draw,
)
