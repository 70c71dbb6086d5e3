"""Scripted events: a sensor drops out or sticks, or the operator takes an action over."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Address, look_up
from fuzzyctl.sim.scenarios.schema import EventTable
from fuzzyctl.sim.scenarios.values import Draw, ScenarioValue, constant, read_draw, read_value

MAX_EVENTS = 200

EventKind = Literal["drop", "stick", "manual"]
KINDS: tuple[EventKind, ...] = ("drop", "stick", "manual")


@dataclass(frozen=True)
class Event:
    """What happens to one sensor or action, from `start` up to but not including `end`."""

    kind: EventKind
    target: str
    start: Draw
    #: In seconds from time 0, or from `start` if it `is_relative`.
    end: Draw
    is_relative: bool
    #: What the reading or the command is meanwhile. None keeps the last one.
    value: ScenarioValue | None


def read_events(
    tables: Sequence[EventTable], sensors: Mapping[str, object], actions: Mapping[str, object]
) -> Iterator[Event]:
    """The events in a scenario's `tables`, which may name its `sensors` and `actions`."""
    if len(tables) > MAX_EVENTS:
        fix = f"Keep to {MAX_EVENTS}. A sensor's `dropped` and `stuck` give faults at random."
        raise FuzzyctlError(f"there are {len(tables):,} events", fix, address=("events",))
    for position, table in enumerate(tables):
        at: Address = "events", position
        if not any(getattr(table, kind) for kind in KINDS):
            raise FuzzyctlError("nothing happens in this event", "Add drop, stick or manual.", address=at)
        start, end = _times(table, at)
        for kind in KINDS:
            given = getattr(table, kind)
            for name, written in (given if isinstance(given, dict) else dict.fromkeys(given)).items():
                look_up(name, *((actions, "an action") if kind == "manual" else (sensors, "a sensor")), *at, kind)
                value = None if written is None else read_value(written, (*at, kind, name))
                yield Event(kind, name, start, end, table.duration is not None, value)


def _times(table: EventTable, at: Address) -> tuple[Draw, Draw]:
    start = read_draw(table.at, (*at, "at"))
    if table.until is not None and table.duration is not None:
        raise FuzzyctlError("both until and duration are given", "Keep one.", address=(*at, "duration"))
    key = "until" if table.duration is None else "duration"
    if (written := getattr(table, key)) is None:
        return start, constant(math.inf)
    end = read_draw(written, (*at, key))
    if end.bounds[1] <= (start.bounds[0] if key == "until" else 0.0):
        fix = "Give a later time, in seconds from the episode's start; or a duration above 0."
        raise FuzzyctlError("the event ends before it begins", fix, address=(*at, key))
    return start, end
