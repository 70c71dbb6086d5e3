"""Figures in one house style, made without pyplot or a display, and written to files or HTML."""

import base64
import html
import io
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from PIL import Image

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import MAKER, PathLike, write_file

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
BLUE, RED, GREEN, PURPLE, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
INK, GREY, PALE = "#222222", "#808080", "#e6e6e6"
COLOURS = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY, INK)
DASHES = ("-", "--", "-.", ":")
#: Colour maps for a magnitude, and for a value either side of a centre.
SEQUENTIAL, DIVERGING = "viridis", "RdBu_r"

_DPI, _PANEL_DPI = 130, 170
_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": PALE,
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
}
_EAST_ASIAN_FONTS = (
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
    *("Hiragino Sans", "Arial Unicode MS"),
    *("Noto Sans CJK JP", "WenQuanYi Micro Hei"),
)
# Without dates or random identifiers, the same figure always gives the same bytes.
_METADATA: dict[str, dict[str, str | None]] = {
    "png": {"Software": MAKER},
    "svg": {"Creator": MAKER, "Date": None, "Format": None, "Type": None},
    "pdf": {"Creator": MAKER, "CreationDate": None},
}


@cache
def _font_families() -> list[str]:
    """Matplotlib's own font has no Chinese, Japanese or Korean, so the system's fonts for those follow it."""
    installed = set(fontManager.get_font_names())
    return [*matplotlib.rcParams["font.family"], *(name for name in _EAST_ASIAN_FONTS if name in installed)]


class _PlainTextFigure(Figure):
    """A figure in which a `$` in a name is a dollar sign, and which a notebook shows without pyplot."""

    def draw(self, renderer: RendererBase) -> None:
        for axes in self.axes:
            # Tick labels get their text only when asked for.
            axes.get_xticklabels()
            axes.get_yticklabels()
        for text in self.findobj(Text):
            # Logarithmic axes write their own labels as mathtext.
            if "$" in text.get_text() and not text.get_text().startswith(r"$\mathdefault{"):
                text.set_parse_math(False)
            if not text.get_text().isascii():
                text.set_fontfamily(_font_families())
        super().draw(renderer)

    def _repr_png_(self) -> bytes:
        return render(self, "png")


def new_figure(width: float = 8.0, height: float = 4.5, title: str = "") -> Figure:
    """Make an empty figure that lays itself out. Fill it with `add_axes_grid`.

    Args:
        width: In inches.
        height: In inches.
        title: The title, if any.
    """
    figure = _PlainTextFigure(figsize=(width, height), layout="constrained", facecolor="white")
    FigureCanvasAgg(figure)
    if title:
        figure.suptitle(title, fontweight="bold")
    return figure


def add_axes_grid(parent: Any, rows: int = 1, columns: int = 1, **options: Any) -> Any:
    """Add axes in the house style, and give them as a 2-D array.

    Args:
        parent: A figure or a subfigure.
        rows: The number of rows.
        columns: The number of columns.
        **options: Those of Matplotlib's `Figure.subplots`.
    """
    with matplotlib.rc_context(_STYLE):
        return parent.subplots(rows, columns, squeeze=False, **options)


def subplots(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float] | None = None, title: str = "", **options: Any
) -> tuple[Figure, Any]:
    """Make a figure, and give it with a 2-D array of its axes.

    Args:
        rows: The number of rows.
        columns: The number of columns.
        size: The width and the height in inches. By default they grow with the grid.
        title: The title, if any.
        **options: Those of Matplotlib's `Figure.subplots`.
    """
    figure = new_figure(*(size or (3.6 + 3.6 * columns, 1.8 + 2.0 * rows)), title=title)
    return figure, add_axes_grid(figure, rows, columns, **options)


def line_style(index: int) -> dict[str, Any]:
    """Give the colour and dashes for one of several compared lines, so that they also differ in black and white.

    Args:
        index: Which of the lines it is, from 0.
    """
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def axis_label(name: str, unit: str = "") -> str:
    """Write an axis label, such as "time [s]".

    Args:
        name: The quantity.
        unit: Its unit, if it has one.
    """
    return f"{name} [{unit}]" if unit else name


def image_format(path: PathLike) -> str:
    """Give the format that a file's extension names. Call it before long work, to refuse a bad path early.

    Args:
        path: Where a figure is to be saved.
    """
    extension = Path(path).suffix.lower().removeprefix(".")
    if extension not in _METADATA:
        cause = f"cannot draw a figure as '.{extension}'" if extension else "the figure's file name has no extension"
        raise FuzzyctlError(cause, "End the name with .png, .svg or .pdf.", file=path)
    if Path(path).is_dir():
        raise FuzzyctlError("this is a folder", "Give a file name.", file=path)
    return extension


def render(figure: Figure, kind: str) -> bytes:
    """Give a figure as the bytes of a file.

    Args:
        figure: The figure.
        kind: "png", "svg" or "pdf".
    """
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "fuzzyctl"}):
        figure.savefig(buffer, format=kind, dpi=_DPI, metadata=_METADATA[kind])
    return buffer.getvalue()


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write a figure to a file. A failure leaves an earlier file whole.

    Args:
        figure: The figure.
        path: The file, whose extension names the format.
    """
    write_file(path, render(figure, image_format(path)))


def _compact_png(figure: Figure) -> bytes:
    """In 256 colours, which is a third of the size. Unlike an SVG, it does not grow with the number of points."""
    canvas: Any = figure.canvas
    figure.set_dpi(_PANEL_DPI)
    # Unlike savefig, this lays the figure out and draws it in one pass.
    canvas.draw()
    image, buffer = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"), io.BytesIO()
    image.quantize(method=Image.Quantize.MAXCOVERAGE).save(buffer, "png")
    return buffer.getvalue()


def inline_image(figure: Figure, description: str, compact: bool = True) -> str:
    """Give a figure as a self-contained `<img>` element.

    Args:
        figure: The figure.
        description: The alternative text.
        compact: Whether to reduce it to 256 colours, which suits a single panel.
    """
    data = base64.b64encode(_compact_png(figure) if compact else render(figure, "png")).decode("ascii")
    return f'<img alt="{html.escape(description)}" style="max-width: 100%" src="data:image/png;base64,{data}">'
