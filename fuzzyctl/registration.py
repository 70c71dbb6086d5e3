"""The Gymnasium ids of the built-in plants. Registering them compiles and loads nothing."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

ENVIRONMENTS = {
    "fuzzyctl/Boiler-v0": "boiler",
    "fuzzyctl/ConicalTank-v0": "conical-tank",
    "fuzzyctl/DCMotor-v0": "dc-motor",
    "fuzzyctl/DrumBoiler-v0": "drum-boiler",
    "fuzzyctl/Heater-v0": "heater",
    "fuzzyctl/InvertedPendulum-v0": "pendulum",
    "fuzzyctl/Maglev-v0": "maglev",
    "fuzzyctl/PH-v0": "ph",
    "fuzzyctl/SolarMPPT-v0": "solar-mppt",
    "fuzzyctl/WasherSpin-v0": "washer-spin",
    "fuzzyctl/WashingMachine-v0": "washer",
}
"""The default scenario of each id. `gymnasium.make(id, scenario=…)` takes another."""


def register_environments() -> None:
    """Register the ids now if Gymnasium has been imported, and else as soon as it is.

    Importing Gymnasium here would slow the start of every command.
    """
    if "gymnasium" in sys.modules:
        _register(sys.modules["gymnasium"])
    else:
        sys.meta_path.insert(0, _GymnasiumWatcher())


def _register(gymnasium: ModuleType) -> None:
    for name, scenario in ENVIRONMENTS.items():
        if name not in gymnasium.registry:
            gymnasium.register(
                name,
                entry_point="fuzzyctl.sim:ScenarioEnv",
                vector_entry_point="fuzzyctl.sim:ScenarioVectorEnv",
                kwargs={"scenario": scenario},
            )


class _GymnasiumWatcher:
    """An import hook that lets the other finders load Gymnasium, and then registers the ids."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "gymnasium":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        spec: Any = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_register(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name:
                _register(module)

        spec.loader.exec_module = execute_and_register
        found: ModuleSpec = spec
        return found
