"""Panels, and how a design figure arranges them in titled sections."""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from fuzzyctl.plotting.style import GREY, add_axes_grid, new_figure

MAX_PANELS = 24
"""Per section; its heading says when there are more."""

Draw = Callable[[Any], None]
"""Fills one Axes."""


@dataclass(frozen=True)
class Section:
    heading: str
    panels: Sequence[Draw]
    columns: int
    #: Of one row of panels, in inches.
    height: float

    @property
    def rows(self) -> int:
        return math.ceil(min(len(self.panels), MAX_PANELS) / self.columns)


def even_columns(count: int) -> int:
    """Up to three columns, without a lone panel under three."""
    return 2 if count == 4 else min(count, 3)


def compose(title: str, sections: Sequence[Section]) -> Figure:
    sections = [section for section in sections if section.panels]
    heights = [0.35 + section.rows * section.height for section in sections]
    widest = max(section.columns for section in sections)
    figure = new_figure(12.0 if widest > 1 else 8.5, sum(heights) + 0.35, shortened(title, 90))
    parts: Any = figure.subfigures(len(sections), 1, height_ratios=heights, squeeze=False)
    for part, section in zip(parts[:, 0], sections, strict=True):
        more = f" (the first {MAX_PANELS} of {len(section.panels)} panels)" * (len(section.panels) > MAX_PANELS)
        part.suptitle(section.heading + more, x=0.005, ha="left", fontsize=11, fontweight="bold", color=GREY)
        grid = add_axes_grid(part, section.rows, section.columns).ravel()
        for axes, draw in zip(grid, section.panels[:MAX_PANELS], strict=False):
            draw(axes)
        for axes in grid[len(section.panels) :]:
            axes.remove()
    return figure


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def write_lines(axes: Any, lines: Sequence[str], width: int = 48, most: int = 9) -> None:
    """Use a panel for text."""
    shown = [*lines[: most - 1], f"… and {len(lines) - most + 1:,} more"] if len(lines) > most else lines
    text = "\n".join(textwrap.shorten(line, width, placeholder=" …") for line in shown)
    axes.set_axis_off()
    axes.text(0, 1, text, va="top", fontsize=8.5, linespacing=1.5, transform=axes.transAxes, in_layout=False)
