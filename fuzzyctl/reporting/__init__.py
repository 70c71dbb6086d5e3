"""The HTML report for a design review."""

from fuzzyctl.reporting import design
from fuzzyctl.reporting.review import Report, report

__all__ = ["Report", "design", "report"]
