"""The style that all figures share, and writing them to files or HTML.

This package imports Matplotlib, which takes a while. A result therefore imports the module that draws its figure only
inside `plot()`, and nothing else imports this package at start-up.
"""

from fuzzyctl.plotting.panels import MAX_PANELS, DrawPanel, FigureSection, compose, even_columns, shortened, write_lines
from fuzzyctl.plotting.style import (
    BLUE,
    COLOURS,
    DIVERGING,
    GREEN,
    GREY,
    INK,
    ORANGE,
    PALE,
    PURPLE,
    RED,
    SEQUENTIAL,
    SKY,
    add_axes_grid,
    axis_label,
    image_format,
    inline_image,
    line_style,
    new_figure,
    render,
    save_figure,
    subplots,
)

__all__ = [
    "BLUE",
    "COLOURS",
    "DIVERGING",
    "GREEN",
    "GREY",
    "INK",
    "MAX_PANELS",
    "ORANGE",
    "PALE",
    "PURPLE",
    "RED",
    "SEQUENTIAL",
    "SKY",
    "DrawPanel",
    "FigureSection",
    "add_axes_grid",
    "axis_label",
    "compose",
    "even_columns",
    "image_format",
    "inline_image",
    "line_style",
    "new_figure",
    "render",
    "save_figure",
    "shortened",
    "subplots",
    "write_lines",
]
