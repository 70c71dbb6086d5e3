"""What a lower layer offers its users, but only a higher one can compute. The package's `__init__` fills these in."""

from collections.abc import Callable
from typing import Any

hooks: dict[str, Callable[..., Any]] = {}
"""By the name of the method that each serves, such as "Controller.changed"."""
