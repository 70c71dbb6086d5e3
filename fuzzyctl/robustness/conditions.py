"""The conditions that a scenario can put its loop in: each set point and constant, held at one of its values."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.sim import Draw, Points, Pulses, Scenario, Series, Sine, read_value

Conditions = Mapping[str, float]
"""The value of each set point and parameter, of `time`, and of settings such as `actuators.heat.gain`."""

Profile = Draw | Points | Series | Pulses | Sine

_LASTING_PULSE = 0.05
"""A pulse that can last for this share of an episode is a condition. A shorter one is a passing disturbance."""
_RANDOM_POINTS, _SWEEP_POINTS, _MOST_PHASES = 48, 13, 200


def channel_values(scenario: Scenario) -> dict[str, Profile]:
    """Give the settings of sensors and actuators that may be drawn or may move, by dotted key.

    Args:
        scenario: The scenario.
    """
    values = {}
    for table in ("sensors", "actuators"):
        for name, channel in getattr(scenario, table).items():
            nominal = {"gain": 1.0, "offset": 0.0, "delay": 0.0}
            if table == "actuators" and channel.manual is not None:
                nominal["manual"] = next(one.initial for one in scenario.plant.actions if one.name == name)
            for key, value in nominal.items():
                values[f"{table}.{name}.{key}"] = read_value(getattr(channel, key), (table, name, key), value)
    return values


class ConditionSpace:
    """All the conditions of a scenario, as points in a unit cube.

    The first coordinate is the time in the episode, and each of the others belongs to a random draw. So only values
    that can meet in one episode are combined.

    Args:
        scenario: The scenario.
        held_states: The states that never change, whose starting values are therefore constants.
    """

    def __init__(self, scenario: Scenario, held_states: Sequence[str] = ()) -> None:
        self._scenario = scenario
        self._values: dict[str, Profile] = scenario.setpoints | scenario.parameters | channel_values(scenario)
        self._values |= {name: scenario.start[name] for name in held_states}
        for name, goal in scenario.goals.items():
            if not isinstance(goal.setpoint, str):
                self._values[f"goals.{name}"] = read_value(goal.setpoint, ("goals", name, "setpoint"))
        sources = {name: list(self._sources(name, value)) for name, value in self._values.items()}
        self._axes = {source: k for k, source in enumerate(dict.fromkeys(sum(sources.values(), ["time"])))}
        swept = [name for name in sources if name in scenario.setpoints or name.startswith("goals.")]
        self._setpoint_axes = sorted({self._axes[source] for name in swept for source in sources[name]})

    @property
    def nominal(self) -> Conditions:
        """The conditions at the start of an episode, with every draw in the middle of its range."""
        return self.at(np.array([0.0] + [0.5] * (len(self._axes) - 1)))

    def at(self, point: Floats) -> Conditions:
        """Give the conditions at a point.

        Args:
            point: Its coordinates, each from 0 to 1.
        """
        shares = dict(zip(self._axes, point.tolist(), strict=True))
        time = shares["time"] * self._scenario.duration
        return {name: self._value(name, value, shares, time) for name, value in self._values.items()} | {"time": time}

    def spread(self) -> Floats:
        """Give points that cover the space: each phase of an episode, each set point's range, corners and others."""
        count, random = len(self._axes), np.random.default_rng(0)
        centres = np.full((len(self._times()), count), 0.5)
        centres[:, 0] = self._times()
        sweeps = [self._along(centre, axis, _SWEEP_POINTS) for centre in centres for axis in self._setpoint_axes]
        scattered = random.random((_RANDOM_POINTS, count))
        scattered[: 2 * _RANDOM_POINTS // 3] = scattered[: 2 * _RANDOM_POINTS // 3].round()
        scattered[:, 0] = np.resize(self._times(), _RANDOM_POINTS)
        return np.vstack([centres, *sweeps, scattered])

    def around(self, point: Floats, reach: float) -> Floats:
        """Give the points that differ from one in a single coordinate.

        Args:
            point: The point.
            reach: A coordinate moves this far either way, and to both of its ends.
        """
        others = []
        for axis, share in enumerate(point):
            nearby = np.clip([0, share - reach, share + reach, 1], 0, 1).tolist()
            for value in nearby + (self._times() if axis == 0 else []):
                others.append(np.where(np.arange(len(point)) == axis, value, point))
        return np.array(others)

    @staticmethod
    def _along(point: Floats, axis: int, count: int) -> Floats:
        return np.where(np.arange(len(point)) == axis, np.linspace(0, 1, count)[:, None], point)

    def _times(self) -> list[float]:
        """As shares of the episode: a time in each phase between steps, and points along every ramp."""
        duration = self._scenario.duration
        corners, on_ramps = {0.0, duration}, list[float]()
        for value in self._values.values():
            if isinstance(value, Points):
                times = [min(max(end, 0.0), duration) for time, _ in value.points for end in time.bounds]
                corners |= set(times)
                on_ramps += times if value.ramps else []
            elif isinstance(value, Series):
                # Of its many points, some that are evenly spread, and those of its lowest and highest value.
                points = np.arange(np.searchsorted(value.times, duration, "right"))
                ends = value.values[points].argmin(), value.values[points].argmax()
                on_ramps += value.times[[*points[:: len(points) // _SWEEP_POINTS + 1], *ends]].tolist()
        times = sorted({*on_ramps, *((early + late) / 2 for early, late in pairwise(sorted(corners)))})
        chosen = np.linspace(0, len(times) - 1, min(len(times), _MOST_PHASES)).round().astype(int)
        return [times[k] / duration for k in chosen]

    def _lasts(self, pulses: Pulses) -> bool:
        return pulses.width.bounds[1] >= _LASTING_PULSE * self._scenario.duration

    def _sources(self, name: str, value: Profile) -> Iterator[str]:
        """The names of the coordinates that a value depends on."""
        match value:
            case Draw():
                draws = [value]
            case Points():
                draws = [draw for point in value.points for draw in point]
            case Series():
                draws = []
            case Sine():
                draws = [value.base, value.amplitude]
                yield f"{name} phase"
            case Pulses():
                draws = [value.base]
                if self._lasts(value) or name in self._scenario.setpoints:
                    draws.append(value.size)
                    yield f"{name} phase"
        yield from (draw.source for draw in draws if draw.constant is None)

    def _value(self, name: str, value: Profile, shares: Mapping[str, float], time: float) -> float:
        def drawn(draw: Draw) -> float:
            return _drawn(draw, shares.get(draw.source, 0.5))

        match value:
            case Draw():
                return drawn(value)
            case Sine():
                return drawn(value.base) + drawn(value.amplitude) * (2 * shares[f"{name} phase"] - 1)
            case Pulses():
                return drawn(value.base) + (drawn(value.size) if shares.get(f"{name} phase", 0.0) > 0.5 else 0.0)
            case Series():
                times, levels = value.times, value.values
            case Points():
                times = np.maximum.accumulate([drawn(when) for when, _ in value.points])
                levels = np.array([drawn(level) for _, level in value.points])
        if value.ramps:
            return float(np.interp(time, times, levels))
        return float(levels[max(int(np.searchsorted(times, time, "right")) - 1, 0)])


def _drawn(draw: Draw, share: float) -> float:
    """A draw's value, from its lowest at the share 0 to its highest at 1."""
    if draw.either_sign:
        size = _drawn(Draw(draw.kind, draw.numbers), abs(2 * share - 1))
        return size if share >= 0.5 else -size
    if draw.kind == "choice":
        return draw.numbers[min(int(share * len(draw.numbers)), len(draw.numbers) - 1)]
    low, high = draw.bounds
    return low + share * (high - low)
