"""A report as one HTML page."""

from fuzzyctl.reporting.page.assembly import report_html
from fuzzyctl.reporting.page.rendering import render_page

__all__ = ["render_page", "report_html"]
