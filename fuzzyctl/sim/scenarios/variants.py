"""Changed copies of a scenario, for experiments on its loop: shorter, calmer, or with other channel settings."""

import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.sim.scenarios.scenario import Scenario
from fuzzyctl.sim.scenarios.schema import Channel
from fuzzyctl.sim.scenarios.values import Draw, Series, read_draw

FINE_CODES = 31
"""A converter with at least this many steps stands for a continuous value. One with fewer is a relay or a selector."""

_RESIDUAL_NOISE = 1e-3
"""The share of the noise that a calm scenario keeps, so that a loop cannot rest on an unstable equilibrium."""
_MOST_POINTS = 64
_EVENT_TIMES = ("at", "until", "duration")
_PROFILE_KEYS = ("gain", "offset", "delay", "manual")


def rescaled(written: Any, nominal: float, factor: float, shift: float) -> Any:
    """Compute factor × value + shift for a number, a draw or a profile.

    Args:
        written: The value as a scenario file has it. The result has the same form.
        nominal: What a `spread` lies around, and what a profile starts from.
        factor: Multiplies the value.
        shift: Is added to the product.
    """
    if isinstance(written, Series):
        series = written.from_time_0(nominal)
        return Series(series.times, factor * series.values + shift, series.ramps)
    if not isinstance(written, Mapping):
        return factor * written + shift
    rescale, result = partial(rescaled, nominal=nominal, factor=factor, shift=shift), dict(written)
    for key, item in written.items():
        if key == "spread":
            del result[key]
            result["uniform"] = [rescale(nominal * (1 - item)), rescale(nominal * (1 + item))]
        elif key in ("uniform", "choice"):
            result[key] = [rescale(one) for one in item]
        elif key == "normal":
            result[key] = [rescale(item[0]), factor * item[1]]
        elif key in ("steps", "ramps"):
            points = item if item[0][0] == 0 else [[0, nominal], *item]
            result[key] = [[time, rescale(value)] for time, value in points]
        elif key in ("pulses", "sine"):
            result |= {key: rescale(item, shift=0.0), "base": rescale(written.get("base", nominal))}
    return result


def channel_tables(channels: Mapping[str, Channel]) -> dict[str, dict[str, Any]]:
    """Turn sensors or actuators back into the tables of a scenario file, to edit and give to `Scenario.changed`.

    Args:
        channels: `scenario.sensors` or `scenario.actuators`.
    """
    return {name: channel.model_dump(exclude_defaults=True, warnings=False) for name, channel in channels.items()}


def profile_names(scenario: Scenario) -> list[str]:
    """List the set points and parameters that change during an episode.

    Args:
        scenario: The scenario that has them.
    """
    values = scenario.setpoints | scenario.parameters
    return [name for name, value in values.items() if not isinstance(value, Draw)]


def shortened(scenario: Scenario, steps: int) -> Scenario:
    """Make a scenario shorter, and bring its steps and ramps forward in proportion, so that it keeps them all.

    Args:
        scenario: The scenario to shorten.
        steps: The number of samples in the result.
    """

    def earlier(written: Any) -> Any:
        if isinstance(written, Series):
            return Series(written.times * (steps / scenario.steps), written.values, written.ramps)
        for key in ("steps", "ramps"):
            if isinstance(written, Mapping) and key in written:
                factor = steps / scenario.steps
                return {key: [[rescaled(time, 0.0, factor, 0.0), value] for time, value in written[key]]}
        return written

    changes = _with_length(scenario, steps) | _with_channel_profiles(scenario, earlier)
    changes["events"] = [
        table | {key: rescaled(table[key], 0.0, steps / scenario.steps, 0.0) for key in _EVENT_TIMES if key in table}
        for table in _event_tables(scenario)
    ]
    for table in ("setpoints", "parameters"):
        changes[table] = {name: earlier(written) for name, written in getattr(scenario.settings, table).items()}
    return scenario.changed(changes)


def calmed(scenario: Scenario, history: Mapping[str, Floats], samples: int, steps: int, quantised: bool) -> Scenario:
    """Make a scenario that repeats the start of one episode, and then leaves the loop undisturbed.

    There is next to no noise, and no reading is dropped or stuck.

    Args:
        scenario: The scenario of the episode.
        history: The episode's recorded signals.
        samples: Set points and parameters follow the history for this many samples, and then keep their values.
        steps: The number of samples in the result.
        quantised: Whether fine converters keep their steps. Relays and other coarse converters always do.
    """
    changes = _with_length(scenario, steps)
    changes |= _with_channel_profiles(scenario, partial(_held_profile, samples * scenario.sample_time))
    for kind in ("sensors", "actuators"):
        for name, table in changes[kind].items():
            channel = getattr(scenario, kind)[name]
            table |= {"noise": _RESIDUAL_NOISE * channel.noise, "stuck": 0.0, "dropped": 0.0}
            if not quantised and channel.codes and channel.codes[2] >= FINE_CODES:
                table |= {"bits": None, "steps": None}
    changes["events"] = list(_events_before(scenario, samples * scenario.sample_time))
    held = {name: _replayed(history[name][:samples], scenario.sample_time) for name in profile_names(scenario)}
    for kind in ("setpoints", "parameters"):
        changes[kind] = {name: held.get(name, written) for name, written in getattr(scenario.settings, kind).items()}
    return scenario.changed(changes)


def delayed(scenario: Scenario, actions: list[str], seconds: float) -> Scenario:
    """Add a delay to actuators.

    Args:
        scenario: The scenario to change.
        actions: The names of the actuators.
        seconds: What is added to the delay that each has.
    """
    tables = channel_tables(scenario.actuators)
    for name in actions:
        tables[name]["delay"] = rescaled(scenario.actuators[name].delay, 0.0, 1.0, seconds)
    return scenario.changed({"actuators": tables})


def _event_tables(scenario: Scenario) -> list[dict[str, Any]]:
    return [table.model_dump(exclude_defaults=True, warnings=False) for table in scenario.settings.events]


def _events_before(scenario: Scenario, until: float) -> Iterator[dict[str, Any]]:
    """The events that can begin before `until`. One that would last for ever ends then."""
    for table in _event_tables(scenario):
        if read_draw(table["at"], ()).bounds[0] < until:
            yield table if table.keys() & {"until", "duration"} else table | {"until": until}


def _with_length(scenario: Scenario, steps: int) -> dict[str, Any]:
    """Limits that start at a stated time belong to the original length, and are left out."""
    limits = {name: limit.range for name, limit in scenario.limits.items() if not limit.after}
    return {"duration": steps * scenario.sample_time, "limits": limits}


def _with_channel_profiles(scenario: Scenario, change: Callable[[Any], Any]) -> dict[str, Any]:
    """The tables of all channels, with `change` applied to each setting that can be a profile."""
    changes = {"sensors": channel_tables(scenario.sensors), "actuators": channel_tables(scenario.actuators)}
    for tables in changes.values():
        for name, table in tables.items():
            changed = table | {key: change(table[key]) for key in _PROFILE_KEYS if key in table}
            tables[name] = {key: value for key, value in changed.items() if value is not None}
    return changes


def _held_profile(until: float, written: Any) -> Any:
    """A channel's profile without sines, pulses and changes from `until` on. None stands for the default value."""
    if isinstance(written, Series):
        count = int(np.searchsorted(written.times, until))
        return Series(written.times[:count], written.values[:count], written.ramps) if count else None
    if not isinstance(written, Mapping):
        return written
    if "sine" in written or "pulses" in written:
        return written.get("base")
    if "steps" in written:
        points = [point for point in written["steps"] if read_draw(point[0], ()).bounds[1] < until]
        return {"steps": points} if points else None
    return written


def _replayed(values: Floats, sample_time: float) -> dict[str, Any]:
    """A profile through recorded values: exact if they change seldom, and otherwise a polyline through some."""
    samples, form = np.flatnonzero(np.diff(values, prepend=math.nan) != 0), "steps"
    if len(samples) > _MOST_POINTS:
        samples, form = np.linspace(0, len(values) - 1, _MOST_POINTS).astype(int), "ramps"
    return {form: np.column_stack([samples * sample_time, values[samples]]).tolist()}
