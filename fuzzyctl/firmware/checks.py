"""The last links in the chain of evidence: the whole twin against the model, and the compiled C against the twin."""

from dataclasses import dataclass, replace

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.firmware.codes import code_limits
from fuzzyctl.firmware.result import Export
from fuzzyctl.firmware.sampling import climb
from fuzzyctl.firmware.targets import Build, DoesNotFit, Footprint, MissingToolchain, Target, Vectors, build
from fuzzyctl.firmware.vectors import HOST_CALLS

_CHIP_CALLS = 2_000


class Missed(Exception):
    """What an export takes, which is more than its budgets allow."""


@dataclass(frozen=True)
class Limits:
    target: Target
    flash: int | None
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

    def allow(self, footprint: Footprint) -> bool:
        return footprint.flash <= (self.flash or footprint.flash) and footprint.time <= (self.cycles or footprint.time)


def checked(export: Export, limits: Limits) -> Export:
    """The export with the verdicts in its manifest. Raises `Missed` if it is too large or too slow."""
    vectors = export.vectors(HOST_CALLS)
    verdicts, footprint = {}, None
    if limits.target.time_unit:
        footprint = _on_chip(export, limits)
        verdicts[limits.target.name] = f"the emulated chip matches the twin in {_CHIP_CALLS:,} calls"
    try:
        build(export.sources).verify(vectors)
        verdicts["host"] = f"the compiled C matches the twin in {HOST_CALLS:,} calls"
    except MissingToolchain as missing:
        verdicts["host"] = f"not checked, because {missing}"
    return replace(
        export, manifest={**export.manifest, "checks": verdicts, "target": footprint and footprint.summary()}
    )


def _on_chip(export: Export, limits: Limits) -> Footprint:
    forms = (
        ", ".join(block["description"] for block in export.manifest["blocks"] if "form" in block) or "the controller"
    )
    try:
        built = build(export.sources, limits.target)
    except DoesNotFit:
        raise Missed(f"{forms}: more than the chip holds") from None
    vectors = export.vectors(_CHIP_CALLS)
    footprint = built.verify(vectors)
    assert footprint is not None
    footprint = replace(footprint, time=max(footprint.time, _slowest(built, export, vectors, footprint)))
    if not limits.allow(footprint):
        raise Missed(f"{forms}: {footprint.flash:,} bytes and {footprint.time:,} {footprint.time_unit}")
    return footprint


def _slowest(built: Build, export: Export, vectors: Vectors, footprint: Footprint) -> int:
    """Climb from the slowest calls to slower ones, where that takes the emulator no more than a moment."""
    if footprint.time > 10_000:
        return 0
    start = np.clip(vectors.inputs, *code_limits(export.inputs))
    return int(climb(lambda codes: built.run(codes).time.astype(float), export.inputs, start)[0])
