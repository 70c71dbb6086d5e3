"""Figures that are made of panels, arranged in sections with headings."""

import math
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure

from fuzzyctl.plotting.style import GREY, add_axes_grid, new_figure

MAX_PANELS = 24
"""The most panels in a section. Its heading says when there are more."""

DrawPanel = Callable[[Any], None]
"""Fills one Axes."""


@dataclass(frozen=True)
class FigureSection:
    """A heading, and a grid of panels under it."""

    #: The text above the panels.
    heading: str
    #: For each panel, the function that draws it.
    panels: Sequence[DrawPanel]
    #: How many panels stand side by side.
    columns: int
    #: The height of one row of panels, in inches.
    height: float

    @property
    def rows(self) -> int:
        return math.ceil(min(len(self.panels), MAX_PANELS) / self.columns)


def even_columns(count: int) -> int:
    """Choose up to three columns, so that four panels form a square.

    Args:
        count: The number of panels.
    """
    return 2 if count == 4 else min(count, 3)


def compose(title: str, sections: Sequence[FigureSection]) -> Figure:
    """Make a figure from sections, one under the other.

    Args:
        title: The figure's title.
        sections: The sections. Those without panels are left out.
    """
    sections = [section for section in sections if section.panels]
    heights = [0.35 + section.rows * section.height for section in sections]
    widest = max(section.columns for section in sections)
    figure = new_figure(12.0 if widest > 1 else 8.5, sum(heights) + 0.35, shortened(title, 90))
    parts: Any = figure.subfigures(len(sections), 1, height_ratios=heights, squeeze=False)
    for part, section in zip(parts[:, 0], sections, strict=True):
        more = f" (the first {MAX_PANELS} of {len(section.panels)} panels)" if len(section.panels) > MAX_PANELS else ""
        part.suptitle(section.heading + more, x=0.005, ha="left", fontsize=11, fontweight="bold", color=GREY)
        grid = add_axes_grid(part, section.rows, section.columns).ravel()
        for axes, draw in zip(grid, section.panels[:MAX_PANELS], strict=False):
            draw(axes)
        for axes in grid[len(section.panels) :]:
            axes.remove()
    return figure


def shortened(text: str, most: int) -> str:
    """Cut a text that is too long, and end it with an ellipsis.

    Args:
        text: The text.
        most: The most characters that the result may have.
    """
    return text if len(text) <= most else f"{text[: most - 1]}…"


def write_lines(axes: Any, lines: Sequence[str], width: int = 48, most: int = 9) -> None:
    """Fill a panel with text.

    Args:
        axes: The panel's Matplotlib axes.
        lines: The lines.
        width: A longer line is cut to this many characters.
        most: Lines beyond this many are only counted.
    """
    shown = [*lines[: most - 1], f"… and {len(lines) - most + 1:,} more"] if len(lines) > most else lines
    text = "\n".join(textwrap.shorten(line, width, placeholder=" …") for line in shown)
    axes.set_axis_off()
    axes.text(0, 1, text, va="top", fontsize=8.5, linespacing=1.5, transform=axes.transAxes, in_layout=False)
