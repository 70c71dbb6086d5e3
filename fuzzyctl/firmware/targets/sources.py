"""What a target needs of an export: the generated files, and test vectors."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import jinja2
import numpy as np
from numpy.typing import ArrayLike

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike
from fuzzyctl.firmware.codes import Field

TEMPLATES = Path(__file__).parent / "templates"


def code_templates(folder: Path) -> jinja2.Environment:
    """The templates of source code in a `folder`. Nothing is escaped, so names must already be safe where they go."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )


_templates = code_templates(TEMPLATES)


def render(template: str, **values: object) -> str:
    """Fill a `template` of the targets with these `values`."""
    return _templates.get_template(template).render(values)


@dataclass(frozen=True)
class Sources:
    """The export called `name`: the `header` NAME.h, the `code` NAME.c, and the `interface` from NAME.json."""

    name: str
    header: str
    code: str
    interface: Mapping[str, Any]

    @classmethod
    def read(cls, folder: PathLike, name: str) -> Self:
        """Read the files of an earlier export.

        Args:
            folder: The folder that it was written into.
            name: Its NAME.
        """
        try:
            header, code, interface = (
                Path(folder, name + suffix).read_text(encoding="utf-8") for suffix in (".h", ".c", ".json")
            )
            return cls(name, header, code, dict(json.loads(interface)))
        except (OSError, TypeError, ValueError) as error:
            cause = f"cannot read the export '{name}' ({error})"
            raise FuzzyctlError(cause, "Give the folder and the name of an export.", file=folder) from None

    @cached_property
    def inputs(self) -> list[Field]:
        """The codes of each input, in declared order."""
        return [Field.from_json(entry) for entry in self.interface["inputs"]]

    @cached_property
    def outputs(self) -> list[Field]:
        """The codes of each output, in declared order."""
        return [Field.from_json(entry) for entry in self.interface["outputs"]]

    def render(self, template: str, **values: object) -> str:
        """Fill a `template` with this controller's name, inputs and outputs, and with any other `values`."""
        return render(template, name=self.name, inputs=self.inputs, outputs=self.outputs, **values)


@dataclass(frozen=True, init=False, eq=False)
class Vectors:
    """Calls of a controller in order, as codes, with the answers that it must give.

    NAME_init comes before the first row and each row marked `restart`. A row marked `track` calls
    NAME_track instead of NAME_step: its outputs are the applied ones, and its status is 0.

    Args:
        inputs: The input codes of each call.
        outputs: The output codes that each call must give.
        status: The status that each call must return.
    """

    inputs: np.ndarray
    outputs: np.ndarray
    status: np.ndarray
    restart: np.ndarray
    track: np.ndarray

    def __init__(
        self,
        inputs: ArrayLike,
        outputs: ArrayLike,
        status: ArrayLike,
        restart: ArrayLike = False,
        track: ArrayLike = False,
    ) -> None:
        rows = len(np.asarray(inputs))
        self.__dict__.update(
            inputs=np.asarray(inputs, np.int64),
            outputs=np.asarray(outputs, np.int64),
            status=np.broadcast_to(np.asarray(status, np.int64), rows),
            restart=np.asarray(restart, bool) | (np.arange(rows) == 0),
            track=np.broadcast_to(np.asarray(track, bool), rows),
        )

    def __len__(self) -> int:
        return len(self.inputs)
