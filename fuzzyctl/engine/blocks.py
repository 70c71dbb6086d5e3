"""Tracing one step of a whole controller: its blocks in order, their memory, the fallback and the status."""

import operator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from fuzzyctl.engine.defuzzification import defuzzified
from fuzzyctl.engine.firing import Firing
from fuzzyctl.engine.trace import Tape
from fuzzyctl.model import (
    Angle,
    Block,
    Controller,
    Difference,
    FuzzySystem,
    Integrator,
    Limit,
    LowPass,
    Magnitude,
    Modes,
    Output,
    Product,
    Range,
    Status,
    Sum,
)
from fuzzyctl.model.modes import Source
from fuzzyctl.model.tracking import can_be_pending, tracking_path

_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_STARTED = ("", "started")
_PENDING = ("", "pending")


@dataclass
class _Cell:
    """One number of memory."""

    row: int
    stored: Any
    next: Any


class Step:
    """Records a step on a tape. A tracking step reads the outputs' rows as the values applied by hand."""

    def __init__(self, tape: Tape, controller: Controller, samples: int | None, tracking: bool) -> None:
        self.tape, self.controller, self.samples, self.tracking = tape, controller, samples, tracking
        self.dt: Any = controller.sample_time
        self.signals: dict[str, Any] = {}
        self.firings: dict[str, Firing] = {}
        #: For each flag, truths that must all hold for it to stay clear.
        self.clear: dict[Status, list[Any]] = {flag: [] for flag in Status}
        self.cells: dict[tuple[str, str], _Cell] = {}
        self.status_row = len(controller.inputs) + len(controller.outputs)
        # Nothing tracks a controller whose parameters are open, so tuning pays nothing for a pending transfer.
        self.can_be_pending = not tape.parameters and can_be_pending(controller)
        self.pending: Any = False
        if self.can_be_pending:
            self.pending = self.cell(*_PENDING).stored
            self.remember(*_PENDING, 0.0)
        for row, signal in enumerate(controller.inputs):
            x = tape.given(row)
            self.clear[Status.INVALID].append(np.equal(x, x) if controller.limits(signal.name) else abs(x) < np.inf)
            self.signals[signal.name] = self.clamped(x, signal.range, Status.CLAMPED)
        for block in controller.blocks:
            self.block(block)
        self.finish()

    def cell(self, owner: str, name: str) -> _Cell:
        if (owner, name) not in self.cells:
            row = self.status_row + 1 + len(self.cells)
            stored = self.tape.given(row)
            self.cells[owner, name] = _Cell(row, stored, stored)
        return self.cells[owner, name]

    def recall(self, owner: str, name: str, at_first: Any) -> Any:
        """A memory's value, which in the first step is `at_first`."""
        started = self.cell(*_STARTED)
        started.next = 1.0
        return np.where(started.stored, self.cell(owner, name).stored, at_first)

    def held(self, owner: str, name: str, at_first: Any) -> Any:
        """As `recall`, for a held value. Tracking with an invalid input may set that before the first step."""
        is_set = self.cell(owner, f"has {name}")
        is_set.next = 1.0
        return np.where(is_set.stored, self.cell(owner, name).stored, at_first)

    def remember(self, owner: str, name: str, value: Any) -> Any:
        self.cell(owner, name).next = value
        return value

    def clamped(self, x: Any, limits: Range | None, flag: Status) -> Any:
        if limits is None:
            return x
        inside = np.clip(x, *limits)
        self.clear[flag].append(np.equal(inside, x))
        return inside

    def block(self, block: Block) -> None:
        if isinstance(block, FuzzySystem):
            self.system(block)
        elif isinstance(block, Modes):
            self.modes(block)
        else:
            self.signals[block.name] = self.operation(block)
        for signal in self.controller.outputs:
            if signal.name in block.writes:
                if not isinstance(block, FuzzySystem | Integrator | Limit):
                    self.clear[Status.INVALID].append(abs(self.signals[signal.name]) < np.inf)
                self.signals[signal.name] = self.clamped(self.signals[signal.name], signal.range, Status.SATURATED)

    def operation(self, block: Block) -> Any:
        name, inputs = block.name, [self.signals[signal] for signal in block.reads]
        match block:
            case Sum():
                return sum((gain * self.signals[signal] for signal, gain in block.gains), block.bias)
            case Product():
                return reduce(operator.mul, inputs)
            case Magnitude():
                return abs(inputs[0])
            case Angle():
                # A sine of −0 would give −π.
                return np.arctan2(np.where(np.equal(inputs[1], 0.0), 0.0, inputs[1]), inputs[0])
            case LowPass() | Difference():
                lagging = np.where(self.pending, inputs[0], self.recall(name, "lagging", inputs[0]))
                change = (inputs[0] - lagging) * (1 / (block.time_constant + self.dt))
                following = self.remember(name, "lagging", lagging + change * self.dt)
                return following if isinstance(block, LowPass) else change
            case Integrator():
                plus = inputs[1] if block.plus else 0.0
                before = self.recall(name, "total", block.initial)
                free = before + block.gain * self.dt * inputs[0]
                low, high = block.limits
                self.remember(
                    name, "total", np.clip(free, np.minimum(before, low - plus), np.maximum(before, high - plus))
                )
                return self.clamped(free + plus, block.limits, Status.SATURATED)
            case Limit():
                inside = self.clamped(inputs[0], block.limits, Status.SATURATED)
                if block.rate is None:
                    return inside
                last, reach = self.recall(name, "last", inside), block.rate * self.dt
                return self.remember(name, "last", self.clamped(inside, (last - reach, last + reach), Status.SATURATED))
        raise NotImplementedError(f"the engine has no {type(block).__name__} block")

    def system(self, system: FuzzySystem) -> None:
        variables = {}
        for variable in system.inputs:
            inside = self.clamped(self.signals[variable.name], variable.limits, Status.CLAMPED)
            scaled = (inside - variable.offset) / variable.scale
            # Rounding in the scaling must not push the end of the range off a vertical edge.
            variables[variable.name] = inside if scaled is inside else np.clip(scaled, *variable.range)
        self.firings[system.name] = firing = Firing(self.tape, system, variables)
        for output in system.outputs:
            self.signals[output.name] = signal = self.output(output, *defuzzified(firing, output, self.samples))
            variables[output.name] = (signal - output.offset) / output.scale

    def output(self, output: Output, value: Any, weight: Any) -> Any:
        signal = output.offset + output.scale * value
        found = (weight > 0) * (abs(signal) < np.inf)
        self.clear[Status.NO_RULE].append(found)
        fallback = output.fallback_value
        if output.fallback.hold:
            fallback = self.held(output.name, "result", fallback)
        signal = self.clamped(
            np.where(found, signal, fallback), output.limits if output.clamp else None, Status.SATURATED
        )
        return self.remember(output.name, "result", signal) if output.fallback.hold else signal

    def source(self, source: Source) -> Any:
        return self.signals[source] if isinstance(source, str) else source

    def modes(self, block: Modes) -> None:
        present, steps = self.cell(block.name, "mode").stored, self.cell(block.name, "steps").stored
        positions = {mode.name: position for position, mode in enumerate(block.modes)}
        mode_now: Any = present
        moved: Any = 0.0
        for position, mode in enumerate(() if self.tracking else block.modes):
            # Last to first, so that the first open transition has the last word.
            for transition in reversed(mode.transitions):
                guards = [
                    _COMPARE[g.comparison](self.signals[g.signal], self.source(g.threshold)) for g in transition.when
                ]
                due = steps + 0.5 >= self.source(transition.after) / self.dt
                taken = reduce(operator.mul, guards, np.equal(present, position) * due)
                mode_now, moved = np.where(taken, positions[transition.to], mode_now), np.maximum(moved, taken)
        waiting = self.tracking or self.pending
        mode_now = np.where(waiting, present, mode_now)
        self.signals[block.name] = self.remember(block.name, "mode", mode_now)
        self.remember(block.name, "steps", np.where(waiting, steps, np.where(moved, 1.0, steps + 1)))
        for name in block.writes[1:]:
            value = self.cell(name, "result").stored
            for position, mode in enumerate(block.modes):
                for signal, source in mode.outputs:
                    if signal == name:
                        value = np.where(np.equal(mode_now, position), self.source(source), value)
            self.signals[name] = self.remember(name, "result", value)

    def follow(self, name: str, applied: Any, when: Any) -> None:
        """Where `when` holds, set the memories on an output's tracking path to continue from the applied value."""

        def store(owner: str, role: str, value: Any) -> None:
            self.remember(owner, role, np.where(when, value, self.cell(owner, role).next))

        if (name, "result") in self.cells:
            store(name, "result", applied)
        path, target = tracking_path(self.controller, name), applied
        for block, behind in zip(path, [*path[1:], None], strict=False):
            if isinstance(block, Sum):
                assert behind is not None
                rest = sum((gain * self.signals[s] for s, gain in block.gains if s != behind.name), block.bias)
                target = (target - rest) / dict(block.gains)[behind.name]
            elif isinstance(block, LowPass):
                store(block.name, "lagging", target)
            else:
                target = np.clip(target, *block.limits)
                if isinstance(block, Integrator):
                    store(block.name, "total", target - (self.signals[block.plus] if block.plus else 0.0))
                elif block.rate is not None:
                    store(block.name, "last", target)

    def finish(self) -> None:
        kept, first_output = self.tape.step.kept, len(self.controller.inputs)
        #: What the memories hold after tracking with an invalid input. The others stay as they are.
        without_inputs: dict[tuple[str, str], Any] = {}
        applied = (
            [self.tape.given(first_output + k) for k in range(len(self.controller.outputs))] if self.tracking else []
        )
        finite = [abs(value) < np.inf for value in applied]
        valid = reduce(operator.mul, self.clear[Status.INVALID] + finite)
        for k, signal in enumerate(self.controller.outputs):
            name, result = signal.name, self.signals[signal.name]
            stored = self.cell(name, "applied").stored if self.can_be_pending else None
            if self.tracking:
                result = np.clip(applied[k], *signal.range) if signal.range else applied[k]
                self.follow(name, result, True)
                without_inputs |= {(name, role): result for role in ("applied", "output", "result")}
                without_inputs |= dict.fromkeys([(name, "has output"), (name, "has result"), _PENDING], 1.0)
            elif self.can_be_pending:
                self.follow(name, stored, self.pending)
                result = np.where(self.pending, stored, result)
            fallback, hold = self.controller.fallback(name)
            if hold:
                fallback = self.held(name, "output", fallback)
                self.remember(name, "output", result)
            if not self.tracking:
                kept[first_output + k] = np.where(valid, result, fallback)
        flags = sum(
            np.where(reduce(operator.mul, truths), 0.0, float(flag))
            for flag, truths in self.clear.items()
            if truths and flag != Status.INVALID
        )
        kept[self.status_row] = np.where(valid, flags, float(Status.INVALID))
        for key, cell in self.cells.items():
            otherwise = cell.stored
            if key in without_inputs:
                otherwise = np.where(reduce(operator.mul, finite), without_inputs[key], otherwise)
            kept[cell.row] = np.where(valid, cell.next, otherwise)
