"""What the blocks share while one step of a controller is written: its signals, its memory and its evidence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from fuzzyctl.firmware.codes import Coding, Field
from fuzzyctl.firmware.fixed_point import (
    Body,
    Constant,
    FixedSignal,
    SignalArithmetic,
    Slot,
    Value,
    WordSizes,
    any_of,
    clamp,
    fixed_type,
    select,
)
from fuzzyctl.firmware.forms.blocks.bands import Band
from fuzzyctl.firmware.identifiers import Identifiers
from fuzzyctl.model import Controller, Status
from fuzzyctl.model.tracking import can_be_pending

STARTED = ("", "started")
PENDING = ("", "pending")
FLAG_NAMES = {
    Status.CLAMPED: "CLAMPED",
    Status.NO_RULE: "NO_RULE",
    Status.SATURATED: "SATURATED",
    Status.INVALID: "INVALID_INPUT",
}


@dataclass(frozen=True)
class StateMember:
    """One member of the state."""

    slot: Slot
    initial: int
    scale: float
    offset: float

    @property
    def signal(self) -> FixedSignal:
        return FixedSignal(self.slot.value, self.scale, self.offset)


@dataclass
class StateLayout:
    """The state, which `step` and `track` share."""

    cells: dict[tuple[str, str], StateMember] = field(default_factory=dict)
    names: Identifiers = field(default_factory=lambda: Identifiers(["gains"]))

    def cell(self, owner: str, role: str, like: FixedSignal, initial: int = 0, meaning: str = "") -> StateMember:
        """The same cell every time. It holds the codes of `like`, and its initial one."""
        if (owner, role) not in self.cells:
            low, high = min(like.code.low, initial), max(like.code.high, initial)
            slot = Slot(self.names.claim(f"{owner} {role}"), low, high, signed=like.code.type.signed)
            slot.comment = meaning or f"{like.offset:.7g} + {like.scale:.7g} * code".removeprefix("0 + ")
            self.cells[owner, role] = StateMember(slot, initial, like.scale, like.offset)
        return self.cells[owner, role]


def counter_type(top: int) -> FixedSignal:
    """The likeness of a counter or a flag."""
    return fixed_type(Coding(1.0, 0.0, 0, top))


class StepWriter(SignalArithmetic):
    """One of `step` and `track`, while it is being written."""

    def __init__(
        self,
        controller: Controller,
        prefix: str,
        word_sizes: WordSizes,
        memory: StateLayout,
        gains: Mapping[str, tuple[Field, Slot]],
        tracking: bool,
    ) -> None:
        super().__init__(Body(), word_sizes)
        self.controller, self.prefix, self.tracking = controller, prefix, tracking
        self.memory, self.gains = memory, gains
        self.dt = controller.sample_time or 0.0
        self.signals: dict[str, FixedSignal] = {}
        #: What the manifest says of each signal that a block writes, besides its error.
        self.notes: dict[str, dict[str, Any]] = {}
        #: Where the C may switch at a slightly different input than the model.
        self.bands: list[Band] = []
        #: 1 if this call has to complete a transfer that `track` began with an invalid input.
        self.pending: Value = Constant(0)
        if can_be_pending(controller):
            cell = memory.cell(*PENDING, counter_type(1), meaning="1 after tracking with an invalid input")
            self.pending = cell.slot.value

    def flag(self, status: Status) -> Value:
        return Constant(int(status), f"{self.prefix}_{FLAG_NAMES[status]}")

    def gain(self, name: str) -> FixedSignal | None:
        """A tunable gain, held to its bounds; None if the gain is fixed."""
        if name not in self.gains:
            return None
        stated, slot = self.gains[name]
        return FixedSignal(self.body.let("gain", clamp(slot.value, stated.min_code, stated.max_code)), stated.scale)

    def primed(self, cell: StateMember, at_first: Value, goes_stale: bool = False) -> Value:
        """A memory's code. It is `at_first` in the first step, and after a sensor's failure if it `goes_stale`."""
        started = self.memory.cell(*STARTED, counter_type(1), meaning="0 until the first step").slot
        fresh = any_of([started.value.equals(0), self.pending.differs(0) if goes_stale else Constant(0)])
        return self.body.let(cell.slot.name, select(fresh, at_first, cell.slot.value))

    def store(self, owner: str, role: str, signal: FixedSignal) -> None:
        """Put a value into a cell, if there is one, as nearly as that can hold it."""
        if cell := self.memory.cells.get((owner, role)):
            reach = self.clamped_outwards("followed", signal, cell.signal.range, Constant(0))
            code = self.rescaled(reach, cell.scale, cell.offset).code
            self.body.assign(cell.slot, clamp(code, cell.slot.low, cell.slot.high))
