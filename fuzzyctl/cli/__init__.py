"""Thin commands over the Python API. Each imports what it needs when it runs, so that `--help` is quick."""

import io
import sys
import warnings
from importlib import import_module

from fuzzyctl.cli.common import app, note
from fuzzyctl.errors import FuzzyctlError

__all__ = ["main"]

for _group in (
    "demo",
    "files",
    "analysis",
    "experiments",
    "identification",
    "tuning",
    "learning",
    "fitting",
    "firmware",
    "report",
):
    import_module(f"fuzzyctl.cli.{_group}")


@app.callback()
def _root() -> None:
    pass


def main() -> None:
    warnings.formatwarning = lambda message, *_, **__: f"warning: {message}\n"
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name in any script must not crash a console with a narrow code page.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="fuzzyctl")
    except (FuzzyctlError, OSError) as error:
        note(f"error: {error}")
        sys.exit(1)
