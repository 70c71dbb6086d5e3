"""A solar panel that charges a battery through a boost converter, whose duty sets the panel's voltage.

    current = light·short_circuit − (short_circuit / (exp(full / knee) − 1))·(exp(voltage / knee) − 1)
    full = open_circuit − fade·(temperature − 25 °C)
    lag·d(voltage)/dt = min((1 − duty)·battery, the voltage at which the current is 0) − voltage

This is the single-diode model without its two resistances. `light` is the irradiance as a share of 1,000 W/m². The
converter's own dynamics are one lag. `available` is the power at the curve's peak, and `lost` is what the panel gives
less than that. The constants are our own assumptions, for a panel of 36 cells and about 95 W.
"""

from typing import Any

import numpy as np

from fuzzyctl.sim import Action, Parameter, Plant, Quantity, State, exp


def _dark_current(p: Any) -> Any:
    return p.short_circuit / (exp((p.open_circuit - p.fade * (p.temperature - 25)) / p.knee) - 1)


def _current(voltage: Any, p: Any) -> Any:
    # The converter's diode lets no current flow back into the panel.
    return max(p.light * p.short_circuit - _dark_current(p) * (exp(voltage / p.knee) - 1), 0.0)


def _unloaded_voltage(p: Any) -> Any:
    return p.knee * np.log(1 + p.light * p.short_circuit / _dark_current(p))


def step(state: Any, action: Any, p: Any) -> Any:
    final = min((1 - action.duty) * p.battery, _unloaded_voltage(p))
    return final + (state.voltage - final) * exp(-p.sample_time / p.lag)


def observe(state: Any, action: Any, p: Any) -> tuple[float, float, float, float]:
    # At the peak, voltage = unloaded − knee·log(1 + voltage / knee). In daylight, each round gains a digit.
    best = unloaded = _unloaded_voltage(p)
    for _ in range(4):
        best = unloaded - p.knee * np.log(1 + best / p.knee)
    current, available = _current(state.voltage, p), best * _current(best, p)
    return current, state.voltage * current, available, available - state.voltage * current


def draw(canvas: Any, state: Any, action: Any, p: Any) -> None:
    canvas.view(-1, 25, -8, 115)
    canvas.line([(volts, volts * _current(volts, p)) for volts in np.linspace(0, 24, 97)], "grey")
    power = state.voltage * _current(state.voltage, p)
    canvas.arrow((state.voltage, 0), (state.voltage, power), "orange")
    canvas.text(4, 105, f"{power:.0f} W at {state.voltage:.1f} V")


plant = Plant(
    states=[State("voltage", "V", 13.0)],
    actions=[Action("duty", "", (0, 1), initial=0.5)],
    outputs=[Quantity("current", "A"), Quantity("power", "W"), Quantity("available", "W"), Quantity("lost", "W")],
    parameters=[
        Parameter("light", "", 1.0),
        Parameter("temperature", "°C", 25.0),
        Parameter("short_circuit", "A", 5.5),
        Parameter("open_circuit", "V", 22.0),
        Parameter("fade", "V/K", 0.08),
        Parameter("knee", "V", 1.3),
        Parameter("battery", "V", 26.0),
        Parameter("lag", "s", 0.01),
    ],
    step=step,
    observe=observe,
    draw=draw,
)
