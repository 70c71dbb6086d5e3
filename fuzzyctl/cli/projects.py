"""The projects that `fuzzyctl new` writes. A file that a template's own folder lacks is a copy of the built-in one."""

import re
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import NamedTuple

_TEMPLATES = Path(__file__).parent / "templates"


class Project(NamedTuple):
    """The names of a project's files."""

    scenario: str
    plant: str
    baseline: str


PROJECTS = {
    "tank": Project("tank", "tank", "pid"),
    "fuzzy-pid": Project("dc-motor", "dc_motor", "pid"),
    "scheduled-pid": Project("conical-tank", "conical_tank", "pid"),
    "mppt": Project("solar-mppt", "solar_panel", "perturb-observe"),
}


def project_files(template: str) -> dict[str, str]:
    """The text of each file of the project with this `template` name, by its path inside the project."""
    project = PROJECTS[template]
    scenario = f"scenarios/{project.scenario}.toml"
    linked = {
        "controller": f"controllers/{project.scenario}/expert.toml",
        "baseline": f"controllers/{project.scenario}/{project.baseline}.toml",
        "model": f"plants/{project.plant}.py",
    }
    texts = {"README.md": Template(_text("", "README.md")).substitute(project._asdict())}
    texts |= {path: _text(template, path) for path in (*linked.values(), scenario)}
    for key, path in linked.items():
        texts[scenario] = re.sub(f'(?m)^{key} = "[^"]*"', f'{key} = "../{path}"', texts[scenario], count=1)
    return texts


def _text(template: str, path: str) -> str:
    # The suffix keeps linters and Python's own cache away from the templates.
    own = _TEMPLATES / template / f"{path}.in"
    folder, _, rest = path.partition("/")
    return (own if own.exists() else files(f"fuzzyctl.{folder}") / rest).read_text(encoding="utf-8")
