"""HTML from templates. Every value is escaped unless it is `Markup`, so users' names stay text."""

import math
from pathlib import Path

import jinja2
from markupsafe import Markup

from fuzzyctl.display import counted, number
from fuzzyctl.plotting import MAX_PANELS, DrawPanel, FigureSection, inline_image, subplots

PANEL_WIDTH = 4.8
"""Inches. Each panel is an image of its own, so that panels stack on a phone and stay legible."""


def picture(draw: DrawPanel, description: str, height: float = 2.4, width: float = PANEL_WIDTH) -> Markup:
    """Draw one panel as an `<img>` element.

    Args:
        draw: Fills the panel's axes.
        description: The alternative text.
        height: In inches.
        width: In inches.
    """
    figure, axes = subplots(size=(width, height))
    draw(axes[0, 0])
    return Markup(inline_image(figure, description))


def pictures(section: FigureSection, width: float = PANEL_WIDTH) -> list[Markup]:
    """Draw the first `MAX_PANELS` panels of a section, each as an `<img>` element.

    Args:
        section: The section.
        width: The width of each panel, in inches.
    """
    return [picture(draw, section.heading, section.height, width) for draw in section.panels[:MAX_PANELS]]


_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters |= {"counted": counted}
_templates.filters |= {"number": number, "thousands": "{:,}".format}
_templates.tests["nan"] = math.isnan
_templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}


def render_page(template: str, **values: object) -> str:
    """Fill a template.

    Args:
        template: Its file name in `templates/`.
        **values: The names that it can use.
    """
    return _templates.get_template(template).render(values)
