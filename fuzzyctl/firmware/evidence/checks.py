"""Comparing the compiled C with the twin, and measuring it against the budgets of flash and time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.firmware.codes import code_limits
from fuzzyctl.firmware.evidence.vectors import HOST_CALLS
from fuzzyctl.firmware.search import climb
from fuzzyctl.firmware.targets import DoesNotFit, Footprint, MissingToolchain, Sources, Target, Vectors, build

_CHIP_CALLS = 2_000
_LONGEST_TO_SEARCH = 10_000
"""With a step of more cycles or instructions than this, a search would keep the emulator busy for too long."""


class OverBudget(Exception):
    """An export takes more flash or time than its budget allows. The message says how much it takes."""


@dataclass(frozen=True)
class TargetBudget:
    """A target, with the flash and the time of a step that the user accepts on it."""

    #: The chip.
    target: Target
    #: The most bytes of flash, or None for no limit.
    flash: int | None
    #: The longest step, in the target's unit of time, or None for no limit.
    cycles: int | None

    def __post_init__(self) -> None:
        for option, limit in (("--max-flash", self.flash), ("--max-cycles", self.cycles)):
            if limit is not None and limit <= 0:
                raise FuzzyctlError(f"{option} is {limit}", "Give a number above 0.")
            if limit is not None and self.target.time_unit is None:
                raise FuzzyctlError(f"{option} cannot be measured on the host", "Name a chip with --target.")

    def __str__(self) -> str:
        time = f" and {self.cycles:,} {self.target.time_unit}" if self.cycles else ""
        return f"{self.flash or self.target.flash:,} bytes of flash{time} on {self.target.name}"

    def allows(self, footprint: Footprint) -> bool:
        """Whether a `footprint` is within this budget."""
        return footprint.flash <= (self.flash or footprint.flash) and footprint.time <= (self.cycles or footprint.time)


def verify(sources: Sources, vectors: Callable[[int], Vectors], budget: TargetBudget) -> dict[str, Any]:
    """Compare the compiled C with the twin, on the budget's chip and on this computer.

    Args:
        sources: The export's C.
        vectors: Gives a number of calls with the twin's answers.
        budget: The chip, and the flash and time that the C may take there.

    Returns:
        The JSON's entries "checks" and "target".

    Raises:
        OverBudget: The C is too large or too slow.
    """
    verdicts, footprint = {}, None
    if budget.target.time_unit:
        footprint = _on_chip(sources, vectors(_CHIP_CALLS), budget)
        verdicts[budget.target.name] = f"the emulated chip matches the twin in {_CHIP_CALLS:,} calls"
    try:
        build(sources).verify(vectors(HOST_CALLS))
        verdicts["host"] = f"the compiled C matches the twin in {HOST_CALLS:,} calls"
    except MissingToolchain as missing:
        verdicts["host"] = f"not checked, because {missing}"
    return {"checks": verdicts, "target": footprint.summary() if footprint else None}


def _on_chip(sources: Sources, vectors: Vectors, budget: TargetBudget) -> Footprint:
    descriptions = [block["description"] for block in sources.interface["blocks"] if "form" in block]
    forms = ", ".join(descriptions) or "the controller"
    try:
        built = build(sources, budget.target)
    except DoesNotFit:
        raise OverBudget(f"{forms}: more than the chip holds") from None
    footprint = built.verify(vectors)
    assert footprint is not None
    if footprint.time <= _LONGEST_TO_SEARCH:
        # Search for calls that are slower than the slowest of the vectors.
        limits = code_limits(sources.inputs)
        slowest, _ = climb(lambda codes: built.run(codes).time.astype(float), limits, np.clip(vectors.inputs, *limits))
        footprint = replace(footprint, time=max(footprint.time, int(slowest)))
    if not budget.allows(footprint):
        raise OverBudget(f"{forms}: {footprint.flash:,} bytes and {footprint.time:,} {footprint.time_unit}")
    return footprint
