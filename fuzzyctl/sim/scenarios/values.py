"""The values that a scenario gives to parameters, starts and set points: numbers, random draws and profiles."""

import hashlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Address, Range, look_up

NORMAL_CUT = 4.0
"""A normal draw is cut off at this many standard deviations, so that every value has bounds."""


@dataclass(frozen=True)
class Draw:
    """A number that is drawn once for each episode. A constant is a choice among one."""

    #: The distribution.
    kind: Literal["choice", "uniform", "normal"]
    #: The choices, the two ends of a uniform draw, or the mean and deviation of a normal one.
    numbers: tuple[float, ...]
    #: Draws with the same source use the same random number.
    source: str = ""
    #: Whether its sign is drawn at random too.
    either_sign: bool = False

    @property
    def bounds(self) -> Range:
        low, high = min(self.numbers), max(self.numbers)
        if self.kind == "normal":
            mean, deviation = self.numbers
            low, high = mean - NORMAL_CUT * deviation, mean + NORMAL_CUT * deviation
        return (min(low, -high), max(high, -low)) if self.either_sign else (low, high)

    @property
    def constant(self) -> float | None:
        """The value, if it is the same in every episode."""
        low, high = self.bounds
        return low if low == high else None


def constant(number: float) -> Draw:
    return Draw("choice", (float(number),))


@dataclass(frozen=True)
class Points:
    """Steps through (time, value) `points`, or with `ramps` lines. The first is at time 0. The last value holds."""

    points: tuple[tuple[Draw, Draw], ...]
    ramps: bool

    @property
    def changes(self) -> list[Draw]:
        """The times of the points whose value is not that of the point before."""
        return [time for (_, before), (time, value) in pairwise(self.points) if value != before]

    @property
    def bounds(self) -> Range:
        return min(value.bounds[0] for _, value in self.points), max(value.bounds[1] for _, value in self.points)


@dataclass(frozen=True)
class Pulses:
    """Pulses on top of `base`, from time `after` on. The `size`, `width` and `gap` are drawn anew for each."""

    size: Draw
    width: Draw
    gap: Draw
    after: Draw
    base: Draw
    #: Where the scenario has them.
    address: Address

    @property
    def bounds(self) -> Range:
        return self.base.bounds[0] + min(0, self.size.bounds[0]), self.base.bounds[1] + max(0, self.size.bounds[1])


@dataclass(frozen=True)
class Sine:
    """A sine wave around `base`, with an `amplitude` and a `period` in seconds."""

    amplitude: Draw
    period: Draw
    base: Draw

    @property
    def bounds(self) -> Range:
        reach = max(map(abs, self.amplitude.bounds))
        return self.base.bounds[0] - reach, self.base.bounds[1] + reach


class Series:
    """Steps or ramps through points that are plain numbers, of which there may be millions.

    It stands in a scenario's tables in place of a file's name or an array, and so travels with the scenario.

    Args:
        times: In seconds, and never falling.
        values: The value at each time.
        ramps: Whether straight lines join the points.
        file: The table that they come from, if any.
        address: Where the scenario has them.
    """

    def __init__(
        self, times: Floats, values: Floats, ramps: bool, file: Path | None = None, address: Address = ()
    ) -> None:
        self.times, self.values, self.ramps, self.file, self.address = times, values, ramps, file, address
        self.bounds: Range = float(values.min()), float(values.max())
        self._digest = hashlib.sha256(times.tobytes() + values.tobytes()).hexdigest()

    def __repr__(self) -> str:
        """Machine code and checkpoints are told apart by this, so it depends on every point."""
        return f"<{len(self.times)} {'ramps' if self.ramps else 'steps'} {self._digest}>"

    def from_time_0(self, nominal: float) -> "Series":
        """The same with its first point at time 0. As with `Points`, steps lead away from the `nominal` value."""
        passed = int(np.searchsorted(self.times, 0.0, "right"))
        if passed == 1 and self.times[0] == 0:
            return self
        if self.ramps and len(self.times) > 1:
            first = float(np.interp(0.0, self.times, self.values))
        else:
            first = self.values[passed - 1] if passed else nominal
        return Series(np.append(0.0, self.times[passed:]), np.append(first, self.values[passed:]), self.ramps)

    @property
    def changes(self) -> list[Draw]:
        """The first two times at which the value changes, which are all that a step response needs."""
        return [constant(time) for time in self.times[1:][np.diff(self.values) != 0][:2]]


ScenarioValue = Draw | Points | Series | Pulses | Sine

# The key that names each form, and the other keys that it takes.
_DRAWS = dict.fromkeys(("uniform", "normal", "choice", "spread"), ("either_sign", "together"))
_PROFILES = {"steps": (), "ramps": (), "pulses": ("width", "gap", "after", "base"), "sine": ("period", "base")}


def read_value(written: Any, address: Address, nominal: float = 0.0) -> ScenarioValue:
    """Read a number, a draw or a profile, as a scenario writes it.

    Args:
        written: The value in the file.
        address: The path of keys to it, for error messages.
        nominal: The value that a `spread` and pulses lie around.
    """
    if isinstance(written, Series):
        return written.from_time_0(nominal)
    form = _form(written, _DRAWS | _PROFILES, address)
    if form not in _PROFILES:
        return read_draw(written, address, nominal)

    def part(key: str, default: float | None = None) -> Draw:
        if key not in written and default is None:
            raise FuzzyctlError(f"'{form}' has no {key}", f"Add {key} = … in seconds.", address=address)
        return read_draw(written.get(key, default), (*address, key), nominal)

    def span(key: str) -> Draw:
        if (draw := part(key)).bounds[0] <= 0:
            raise FuzzyctlError(f"the {key} can be {draw.bounds[0]:g} s", "Keep it above 0.", address=(*address, key))
        return draw

    if form == "pulses":
        return Pulses(part("pulses"), span("width"), span("gap"), part("after", 0.0), part("base", nominal), address)
    if form == "sine":
        return Sine(part("sine"), span("period"), part("base", nominal))
    points, ramps = _points(written[form], (*address, form), nominal), form == "ramps"
    if points[0][0].bounds[1] > 0:
        # Ramps wait at their first value. Steps, and a lone point, lead away from the nominal one.
        points.insert(0, (constant(0.0), points[0][1] if ramps and len(points) > 1 else constant(nominal)))
    return Points(tuple(points), ramps)


def read_draw(written: Any, address: Address, nominal: float = 0.0) -> Draw:
    if isinstance(written, Series):
        raise FuzzyctlError("a profile changes over time", "Give a number or a draw here.", address=address)
    form = _form(written, _DRAWS, address)
    if form is None:
        return constant(_number(written, address))
    at = (*address, form)
    either_sign, together = written.get("either_sign", False), written.get("together", "")
    if not isinstance(either_sign, bool) or not isinstance(together, str):
        raise FuzzyctlError("the draw's options are wrong", 'Write either_sign = true, together = "name".', address=at)
    source = together or ".".join(map(str, address))
    if form == "spread":
        share = _number(written[form], at)
        if not 0 <= share < 1:
            raise FuzzyctlError(f"the spread is {share:g}", "Give a share below 1: 0.3 means ±30%.", address=at)
        if nominal == 0:
            raise FuzzyctlError("a spread around 0 is always 0", "Write { uniform = [low, high] }.", address=at)
        return Draw("uniform", tuple(sorted((nominal * (1 - share), nominal * (1 + share)))), source, either_sign)
    numbers = tuple(_number(number, at) for number in _list(written[form], at))
    if form == "uniform" and (len(numbers) != 2 or numbers[0] > numbers[1]):
        raise FuzzyctlError(f"uniform is {list(numbers)}", "Give [low, high].", address=at)
    if form == "normal" and (len(numbers) != 2 or numbers[1] < 0):
        raise FuzzyctlError(f"normal is {list(numbers)}", "Give [mean, standard deviation].", address=at)
    return Draw(form, numbers, source, either_sign)  # type: ignore[arg-type]


def _form(written: Any, forms: Mapping[str, Sequence[str]], address: Address) -> str | None:
    """Which of the forms a table has; None for anything but a table."""
    if not isinstance(written, Mapping):
        return None
    named = [key for key in written if key in forms]
    if not named:
        for key in written:
            if key in _PROFILES:
                raise FuzzyctlError(f"'{key}' changes over time", "Give a number or a draw here.", address=address)
        look_up(next(iter(written), ""), forms, "a kind of value", *address)
    if len(named) > 1:
        raise FuzzyctlError(f"the value is both '{named[0]}' and '{named[1]}'", "Keep one.", address=address)
    for key in written:
        look_up(key, dict.fromkeys((named[0], *forms[named[0]])), f"a key of '{named[0]}'", *address, key)
    return str(named[0])


def _number(written: Any, address: Address) -> float:
    if isinstance(written, bool) or not isinstance(written, int | float) or not abs(written) <= sys.float_info.max:
        fix = "Give a finite number, or a draw such as { uniform = [1, 2] }."
        raise FuzzyctlError(f"{_shown(written)} is not a number", fix, address=address)
    return float(written)


def _list(written: Any, address: Address) -> Sequence[Any]:
    if not isinstance(written, list | tuple) or not written:
        raise FuzzyctlError(f"'{address[-1]}' is {_shown(written)}", "Give a list in [ ].", address=address)
    return written


def _shown(written: Any) -> str:
    return repr(written)[:60]


def _points(written: Any, address: Address, nominal: float) -> list[tuple[Draw, Draw]]:
    points = []
    for index, point in enumerate(_list(written, address)):
        at = (*address, index)
        if not isinstance(point, list | tuple) or len(point) != 2:
            raise FuzzyctlError(f"{_shown(point)} is not a point", "Write [[time, value], [time, value]].", address=at)
        points.append((read_draw(point[0], (*at, 0)), read_draw(point[1], (*at, 1), nominal)))
    for index, ((earlier, _), (later, _)) in enumerate(pairwise(points), 1):
        if later.bounds[1] < earlier.bounds[0]:
            raise FuzzyctlError("the times do not rise", "List the points in order.", address=(*address, index))
    return points
