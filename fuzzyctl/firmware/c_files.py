"""The header and the source file of an export."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fuzzyctl.firmware.budgets import rounded_up
from fuzzyctl.firmware.fixed_point import Program
from fuzzyctl.firmware.fixed_point.c_functions import Listing
from fuzzyctl.firmware.identifiers import Names, comment_text
from fuzzyctl.firmware.targets.sources import code_templates

_templates = code_templates(Path(__file__).parent / "templates")


def _meaning(entry: Mapping[str, Any]) -> str:
    """What a field's codes stand for."""
    low, high = (entry["offset"] + entry["scale"] * entry[end] for end in ("min_code", "max_code"))
    codes = f"codes {entry['min_code']} to {entry['max_code']}"
    return comment_text(f"{entry['name']}: {codes} are {low:.6g} to {high:.6g} {entry['unit']}")


def _place(inputs: Mapping[str, float]) -> str:
    return comment_text(", ".join(f"{name} = {value:.6g}" for name, value in inputs.items()))


_templates.filters.update(
    text=comment_text,
    meaning=_meaning,
    place=_place,
    bound=lambda error: f"{rounded_up(error):g}",
    real=lambda number: f"({float(number)!r})" if number < 0 else repr(float(number)),
    whole=lambda number: f"({number})" if number < 0 else str(number),
)


def header_text(manifest: Mapping[str, Any], program: Program) -> str:
    # The widest members come first, so that the struct has no padding.
    state = sorted(program.state, key=lambda slot: -slot.type.bits)
    names = Names()
    stems = [(entry, names.claim(entry["field"])) for entry in (*manifest["inputs"], *manifest["outputs"])]
    stems += [(entry, names.claim(f"{entry['field']} gain")) for entry in manifest["gains"]]
    return _templates.get_template("header.h.j2").render(**manifest, state=state, stems=stems)


def source_text(manifest: Mapping[str, Any], listing: Listing) -> str:
    return _templates.get_template("source.c.j2").render(**manifest, listing=listing)
