"""How controllers and results show themselves at a prompt and in a notebook."""

import html
import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.hooks import hooks

if TYPE_CHECKING:
    from pandas import DataFrame


class Displayed:
    """An object that is one line at a prompt, and shows its text and its `plot()` in a notebook.

    A dataclass keeps this `repr` by declaring `repr=False`.
    """

    def __repr__(self) -> str:
        heading = textwrap.shorten(str(self).strip().partition("\n")[0], 100, placeholder=" ...")
        return f"<{type(self).__name__}: {heading}>"

    def _repr_html_(self) -> str:
        design: str | None = hooks["Displayed.design_html"](self)
        if design:
            return design
        # Styles are inline, because a notebook may drop a style element or apply it to every cell.
        text = f'<pre style="overflow-x: auto; white-space: pre">{html.escape(str(self))}</pre>'
        return notebook_html(text, getattr(self, "plot", None), f"A plot of this {type(self).__name__}")


def notebook_html(body: str, plot: Callable[[], Any] | None, description: str) -> str:
    """Put some HTML and a figure into one element for a notebook.

    Args:
        body: The HTML, with users' text already escaped.
        plot: Draws the figure, if there is one.
        description: The figure's alternative text.
    """
    if plot:
        from fuzzyctl.plotting import inline_image

        # A PID has no rules to draw, and a run without traces no response. Their text is shown alone.
        with suppress(FuzzyctlError):
            body += inline_image(plot(), description, compact=False)
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def data_frame(columns: Mapping[str, Any], *index: str) -> "DataFrame":
    """Make a data frame of pandas, which is an optional library.

    Args:
        columns: The values of each column, by name.
        *index: The columns that label the rows.
    """
    try:
        import pandas
    except ImportError:
        raise FuzzyctlError("a data frame needs pandas", "pip install pandas") from None
    frame = pandas.DataFrame(columns)
    return frame.set_index(list(index)) if index else frame


def plain_number(value: float, digits: int = 4, *, sign: str = "", thousands: str = "") -> str:
    """Write a number for people to read. By default it can be typed back in, and it is never a negative zero.

    Args:
        value: The number.
        digits: How many significant digits to show. A whole part below 1e9 keeps all of its own.
        sign: "+" to show the sign of a positive number too.
        thousands: "," to group the digits of a long whole part.
    """
    if 10**digits <= abs(value) < 1e9:
        return f"{value:{sign}{thousands}.0f}"
    return f"{value + 0.0:{sign}.{digits}g}"


def number(value: float, sign: str = "") -> str:
    """Write a measured figure for a table: as `plain_number` with grouped digits, or as a dash if it is not finite.

    Args:
        value: The figure.
        sign: "+" to show the sign of a positive figure too.
    """
    return plain_number(value, sign=sign, thousands=",") if math.isfinite(value) else "-"


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, such as "1 rule" or "1,200 rules".

    Args:
        count: The count.
        noun: The singular, whose plural adds an s.
    """
    return f"{count:,} {noun}{'s' if count != 1 else ''}"


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Arrange cells as columns of text.

    Args:
        rows: The rows, all of the same length.
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
