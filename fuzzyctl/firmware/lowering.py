"""A whole controller as one integer program: `init`, `step` and `track`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.firmware.bands import Band
from fuzzyctl.firmware.codes import Coding, Field
from fuzzyctl.firmware.fixed_point import Body, Constant, Function, Program, Slot, Value, all_of, clamp, known
from fuzzyctl.firmware.forms import Design
from fuzzyctl.firmware.identifiers import Names
from fuzzyctl.firmware.interface import Interface, member
from fuzzyctl.firmware.operations import follow, hold, operate
from fuzzyctl.firmware.outputs import Outcome, write_output
from fuzzyctl.firmware.phases import run_modes
from fuzzyctl.firmware.signals import Fineness, Fixed, any_code
from fuzzyctl.firmware.steps import PENDING, STARTED, Memory, Step
from fuzzyctl.firmware.systems import Choose, run_system
from fuzzyctl.model import Block, Controller, FuzzySystem, Modes, Signal, Status

MAX_READS = 128
"""Inputs of a controller, and of each of its blocks."""
_LARGEST = 1e100
_WORTH_A_LOOP = 4
"""Inputs from which one loop over them takes less flash than a test and a clamp for each."""


@dataclass(frozen=True)
class Lowered:
    program: Program
    outputs: tuple[Outcome, ...]
    signals: dict[str, Fixed]
    #: By fuzzy output.
    designs: dict[str, Design]
    notes: dict[str, dict[str, Any]]
    bands: list[Band]

    def method_of(self, sources: frozenset[str]) -> str:
        """How a bound is known that rests on these signals. A system's slope, if it matters, is sampled."""
        inexact = {band.block for band in self.bands}
        designs = self.designs_behind(sources)
        sure = all(
            own.accuracy.method != "sampled" and own.surface.system.name not in inexact for own in designs.values()
        )
        return "proved" if sure and len(designs) == len(sources) else "sampled"

    def designs_behind(self, sources: frozenset[str]) -> dict[str, Design]:
        return {name: design for name, design in self.designs.items() if name in sources}


def lowered(controller: Controller, prefix: str, interface: Interface, choose: Choose, fineness: Fineness) -> Lowered:
    """`prefix` starts the public names."""
    for name, reads in ((controller.name, controller.input_names), *((b.name, b.reads) for b in controller.blocks)):
        if len(reads) > MAX_READS:
            raise FuzzyctlError(f"'{name}' has {len(reads):,} inputs", f"An export takes at most {MAX_READS}.")
    return _Lowering(controller, prefix, interface, choose, fineness).result()


class _Lowering:
    def __init__(
        self, controller: Controller, prefix: str, interface: Interface, choose: Choose, fineness: Fineness
    ) -> None:
        self.controller, self.prefix, self.interface = controller, prefix, interface
        self.choose, self.fineness = choose, fineness
        self.memory = Memory()
        self.inputs = [member(field) for field in interface.inputs]
        self.gains = {name: (gain.field, member(gain.field)) for name, gain in interface.gains.items()}
        self.designs: dict[str, Design] = {}

    def result(self) -> Lowered:
        step = self._new_step(tracking=False)
        outcomes = self._step(step)
        applied = [member(outcome.field) for outcome in outcomes]
        stepping, tracking = step.code.function("step", "", (), step.status.value), self._track(outcomes, applied)
        state, gains = [cell.slot for cell in self.memory.cells.values()], [slot for _, slot in self.gains.values()]
        outputs = [outcome.slot for outcome in outcomes]
        program = Program(self.inputs, outputs, applied, state, gains, self._init(), stepping, tracking)
        return Lowered(program, tuple(outcomes), step.signals, self.designs, step.notes, step.bands)

    def _new_step(self, tracking: bool) -> Step:
        return Step(self.controller, self.prefix, self.fineness, self.memory, self.gains, tracking)

    def _init(self) -> Function:
        code = Body()
        for cell in self.memory.cells.values():
            code.assign(cell.slot, cell.initial)
        for name, (_, slot) in self.gains.items():
            code.assign(slot, self.interface.gains[name].nominal_code)
        return code.function("init", "", ())

    def _invalid(self, slot: Slot) -> Value:
        named = slot.low == self.interface.inputs[0].invalid_code
        return Constant(slot.low, f"{self.prefix}_INVALID" if named else "")

    @contextmanager
    def _reading_inputs(self, step: Step) -> Iterator[None]:
        """The branch in which no code is the invalid one, with the inputs held to their ranges."""
        fields = self.interface.inputs
        alike = len(fields) >= _WORTH_A_LOOP and len({(field.min_code, field.max_code) for field in fields}) == 1
        codes = self._held_in_a_loop(step) if alike else None
        valid = [slot.value.differs(self._invalid(slot)) for slot in self.inputs]
        with step.code.when(step.status.value < step.flag(Status.INVALID) if codes else all_of(valid)):
            for signal, field, code in zip(self.controller.inputs, fields, codes or self._held(step), strict=True):
                step.signals[signal.name] = self._read(step, signal, field, code)
            yield

    def _held(self, step: Step) -> list[Value]:
        step.code.comment("Hold the inputs to their ranges.")
        flag = step.flag(Status.CLAMPED)
        return [
            step.held(field.field, slot.value, Constant(field.min_code), Constant(field.max_code), flag)
            for field, slot in zip(self.interface.inputs, self.inputs, strict=True)
        ]

    def _held_in_a_loop(self, step: Step) -> list[Value]:
        code, first = step.code, self.inputs[0]
        low, high = self.interface.inputs[0].min_code, self.interface.inputs[0].max_code
        code.comment("Look for a failed sensor, and hold the inputs to the range of codes that they share.")
        codes = code.array("codes", [slot.value for slot in self.inputs])
        with code.repeat("which", len(self.inputs)) as which:
            given = code.let("given", codes[which])
            with code.when(given.equals(self._invalid(first))):
                code.set_bits(step.status, step.flag(Status.INVALID))
            code.assign(
                codes, step.held("held", given, Constant(low), Constant(high), step.flag(Status.CLAMPED)), which
            )
        # The loop has held every entry.
        return [code.let(slot.name, known(codes[number], low, high)) for number, slot in enumerate(self.inputs)]

    def _step(self, step: Step) -> list[Outcome]:
        code, fields, outcomes = step.code, Names(), []
        with self._reading_inputs(step):
            self._blocks(step)
            for name in self.controller.output_names:
                reach = self.designs[name].surface.reach if name in self.designs else step.signals[name].range
                outcomes.append(write_output(step, self.interface, name, fields.claim(name), reach))
            if PENDING in self.memory.cells:
                self._complete_transfer(step, outcomes)
        with code.otherwise():
            code.comment("A sensor has failed: give the fallback, and leave the state as it is.")
            for outcome in outcomes:
                code.assign(outcome.slot, outcome.fallback)
            code.assign(step.status, step.flag(Status.INVALID))
        return outcomes

    def _complete_transfer(self, step: Step, outcomes: Sequence[Outcome]) -> None:
        with step.code.when(step.pending.differs(0)):
            step.code.comment("The sensors are back after manual operation: give its outputs once more.")
            for outcome in outcomes:
                field = outcome.field
                stored = self.memory.cell(field.name, "applied", any_code(field), field.min_code).signal
                step.code.assign(outcome.slot, stored.code)
                follow(step, field.name, stored)
            step.code.assign(self.memory.cells[PENDING].slot, 0)

    def _track(self, outcomes: Sequence[Outcome], slots: Sequence[Slot]) -> Function:
        step = self._new_step(tracking=True)
        code, applied, pending = step.code, {}, self.memory.cells.get(PENDING)
        with code.when(all_of([slot.value.differs(self._invalid(slot)) for slot in slots])):
            for field, slot in zip((outcome.field for outcome in outcomes), slots, strict=True):
                given = Fixed(clamp(slot.value, field.min_code, field.max_code), field.scale, field.offset)
                applied[field.name] = step.named(f"applied {field.field}", given)
            with self._reading_inputs(step):
                self._blocks(step)
                for name, value in applied.items():
                    code.comment(f"Let {name} continue from the applied value.")
                    follow(step, name, value)
                if pending:
                    code.assign(pending.slot, 0)
            with code.otherwise():
                for name, value in applied.items():
                    hold(step, name, value)
                if pending:
                    code.comment("A sensor has failed: the first call with valid inputs completes the transfer.")
                    for name, value in applied.items():
                        code.assign(self.memory.cells[name, "applied"].slot, value.code)
                    code.assign(pending.slot, 1)
        return code.function("track", "", ())

    def _blocks(self, step: Step) -> None:
        ranges = {signal.name: signal.range for signal in self.controller.outputs}
        for block in self.controller.blocks:
            for name, result in self._checked_block(step, block).items():
                if limits := ranges.get(name):
                    result = step.clamped(name, result, limits, step.flag(Status.SATURATED))
                step.signals[name] = step.named(name, result)
        if started := self.memory.cells.get(STARTED):
            step.code.assign(started.slot, 1)

    def _checked_block(self, step: Step, block: Block) -> dict[str, Fixed]:
        try:
            results = self._block(step, block)
            if all(result.scale > 1 / _LARGEST and result.size < _LARGEST for result in results.values()):
                return results
        except OverflowError:
            pass
        raise FuzzyctlError(
            f"the numbers in '{block.name}' are too far apart for integers", "Check its gains, limits and units."
        )

    def _block(self, step: Step, block: Block) -> dict[str, Fixed]:
        if isinstance(block, FuzzySystem):
            return run_system(step, block, self._design)
        return run_modes(step, block) if isinstance(block, Modes) else {block.name: operate(step, block)}

    def _design(self, system: FuzzySystem, name: str, ports: dict[str, Coding]) -> Design:
        if name not in self.designs:
            self.designs[name] = self.choose(system, name, ports)
        return self.designs[name]

    def _read(self, step: Step, signal: Signal, field: Field, code: Value) -> Fixed:
        read, limits = Fixed(code, field.scale, field.offset, name=field.field), signal.range
        readers = [block for block in self.controller.blocks if signal.name in block.reads]
        own = [block.variables[signal.name].limits for block in readers if isinstance(block, FuzzySystem)]
        # Fuzzy systems clamp their inputs themselves, and without leaving the natural codes.
        if limits is None or (
            len(own) == len(readers) and all(limits[0] <= low and high <= limits[1] for low, high in own)
        ):
            return read
        return replace(step.clamped(f"{field.field}_limited", read, limits, step.flag(Status.CLAMPED)), name=read.name)
