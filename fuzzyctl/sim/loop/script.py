"""A scenario's scripted events in the loop."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from fuzzyctl.compiler import Value, select
from fuzzyctl.sim.loop.channels import Stage
from fuzzyctl.sim.loop.profiles import Profiles
from fuzzyctl.sim.loop.rows import TIME, Lanes, Layout
from fuzzyctl.sim.scenarios.events import Event, EventKind


class _Rows(NamedTuple):
    """An event, with the rows of its times and of its value."""

    event: Event
    start: int
    end: int
    value: int | None


class Script:
    """The `events` of a loop with this `sample_time`. They take rows from a `layout` and its `profiles`."""

    def __init__(self, events: Sequence[Event], layout: Layout, profiles: Profiles, sample_time: float) -> None:
        # An event at a sample's own time must not slip to the next one by rounding.
        self._layout, self._slack = layout, 1e-6 * sample_time
        self._events = [
            _Rows(one, profiles.row(one.start), profiles.row(one.end), profiles.row(one.value) if one.value else None)
            for one in events
        ]

    def _of(self, kind: EventKind, target: str) -> list[_Rows]:
        return [rows for rows in self._events if (rows.event.kind, rows.event.target) == (kind, target)]

    def _is_on(self, rows: _Rows, lanes: Lanes) -> Value:
        now, start = lanes[TIME] + self._slack, lanes[rows.start]
        return (now >= start) & (now < lanes[rows.end] + (start if rows.event.is_relative else 0.0))

    def _replaced(self, events: Sequence[_Rows], lanes: Lanes, usual: Value, held: Value) -> Value:
        """Of events that overlap, the last one listed counts."""
        for rows in events:
            usual = select(self._is_on(rows, lanes), held if rows.value is None else lanes[rows.value], usual)
        return usual

    def sticking(self, sensor: str) -> list[Stage]:
        """The stage that sticks a `sensor`, if any event does."""
        events = self._of("stick", sensor)
        return [partial(self._stuck, events, self._layout.rows())] if events else []

    def _stuck(self, events: Sequence[_Rows], last: int, lanes: Lanes, x: Value, _: Value) -> Value:
        lanes[last] = self._replaced(events, lanes, x, select(lanes.is_first_sample, x, lanes[last]))
        return lanes[last]

    def dropped(self, sensors: Sequence[str], lanes: Lanes, reading: Value) -> Value:
        """A `reading` in these `lanes`, which is NaN while any of the `sensors` that it comes from is out."""
        return self._replaced([rows for name in sensors for rows in self._of("drop", name)], lanes, reading, math.nan)

    def by_hand(self, action: str, lanes: Lanes, last_command: Value) -> Value:
        """The operator's command for an `action` in these `lanes`, who may keep the `last_command`; else NaN."""
        return self._replaced(self._of("manual", action), lanes, math.nan, last_command)
