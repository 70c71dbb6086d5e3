"""How a co-simulation FMU moves in the loop."""

import contextlib
import io
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fuzzyctl.arrays import Floats
from fuzzyctl.compiler import Routine
from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.sim.loop.dynamics import Dynamics
from fuzzyctl.sim.loop.integration import substeps_within
from fuzzyctl.sim.loop.rows import CAUSE, LANES, RUNNING, STEP, TIME
from fuzzyctl.sim.plants.fmu import FmuPlant, import_fmpy
from fuzzyctl.sim.scenarios.scenario import Scenario
from fuzzyctl.sim.scenarios.values import Draw


class FmuDynamics(Dynamics):
    """Of a `plant` in a `scenario`, with its signals in these `rows`. Each episode has a new instance of the FMU."""

    def __init__(self, plant: FmuPlant, rows: Mapping[str, int], scenario: Scenario) -> None:
        super().__init__(rows, scenario.sample_time)
        #: The number of the cause of failure for a step that the FMU refuses.
        self.cause = 0
        self._plant, self._instances = plant, _Instances(plant)
        weakref.finalize(self, self._instances.close)
        stated = scenario.settings.plant.integration_step
        self._substeps = substeps_within(stated, self.sample_time) if stated else 1
        actions = [action.name for action in plant.actions]
        drawn = [name for name, value in scenario.parameters.items() if isinstance(value, Draw)]
        moving = [name for name in scenario.parameters if name not in drawn]
        for name in moving:
            if not plant.variables[name].can_change:
                fix = "Give a number or a draw, or export it as a tunable parameter or an input."
                raise FuzzyctlError(f"the FMU's '{name}' is fixed once it starts", fix, address=("parameters", name))
        self._at_start, self._each_sample = [*drawn, *actions], [*moving, *actions]
        height = 1 + max(rows.values()) // LANES
        self.on_restart, self.on_act = Routine.in_python(self._start, height), Routine.in_python(self._step, height)

    def _set(self, fmu: Any, names: Iterable[str], column: Floats) -> None:
        for name in names:
            variable, value = self._plant.variables[name], float(column[self.rows[name] // LANES])
            if variable.type == "Boolean":
                value = value >= 0.5
            elif "Int" in variable.type:
                value = round(value)
            getattr(fmu, f"set{variable.type}")([variable.reference], [value])

    def _get_outputs(self, fmu: Any, column: Floats) -> None:
        for output in self._plant.outputs:
            variable = self._plant.variables[output.name]
            column[self.rows[output.name] // LANES] = getattr(fmu, f"get{variable.type}")([variable.reference])[0]

    def _start(self, rows: Floats, memory: int) -> None:
        for lane in np.flatnonzero((rows[RUNNING // LANES] != 0) & (rows[STEP // LANES] == 0)).tolist():
            try:
                fmu = self._instances.renewed((memory, lane))
                self._set(fmu, self._at_start, rows[:, lane])
                if hasattr(fmu, "setupExperiment"):
                    fmu.setupExperiment(startTime=0.0)
                fmu.enterInitializationMode()
                fmu.exitInitializationMode()
                self._get_outputs(fmu, rows[:, lane])
            except Exception as error:  # FMPy raises no narrower type.
                fix = "Check its parameters, and that any library or licence that it needs is installed."
                cause = f"the FMU did not start ({str(error).rstrip('.')})"
                raise FuzzyctlError(cause, fix, file=self._plant.path) from None

    def _step(self, rows: Floats, memory: int) -> None:
        from fmpy.fmi1 import FMICallException

        step = self.sample_time / self._substeps
        for lane in np.flatnonzero((rows[RUNNING // LANES] != 0) & (rows[CAUSE // LANES] == 0)).tolist():
            fmu, column = self._instances.running[memory, lane], rows[:, lane]
            start = column[TIME // LANES] - self.sample_time
            try:
                self._set(fmu, self._each_sample, column)
                # In FMI 3, the second result of a step asks to end the simulation.
                stopped = any((fmu.doStep(start + k * step, step) or (0, 0))[1] for k in range(self._substeps))
                self._get_outputs(fmu, column)
            except FMICallException:
                stopped = True
            if stopped:
                column[CAUSE // LANES] = self.cause


class _Instances:
    """The instances of a `plant`'s FMU, and the folder into which it is unpacked."""

    def __init__(self, plant: FmuPlant) -> None:
        self.running: dict[tuple[int, int], Any] = {}
        self._fmpy, self._folder = import_fmpy(), Path(tempfile.mkdtemp(prefix="fuzzyctl-fmu-"))
        self._contents = plant.contents
        self._description = self._fmpy.read_model_description(io.BytesIO(plant.contents), validate=False)

    def renewed(self, key: tuple[int, int]) -> Any:
        """A new instance in place of the one with this `key`. Not every FMU forgets everything when it is reset."""
        if key in self.running:
            self.running.pop(key).freeInstance()
        # Such an FMU keeps its state in globals, so each instance needs a library of its own.
        is_alone = self._description.coSimulation.canBeInstantiatedOnlyOncePerProcess
        folder = self._folder / (f"{key[0]}-{key[1]}" if is_alone else "shared")
        if not folder.exists():
            self._fmpy.extract(io.BytesIO(self._contents), str(folder))
        with contextlib.chdir("."):  # FMPy leaves the working folder changed if a library does not load.
            self.running[key] = self._fmpy.instantiate_fmu(str(folder), self._description, "CoSimulation")
        return self.running[key]

    def close(self) -> None:
        """Free every instance, and remove the files."""
        while self.running:
            self.running.popitem()[1].freeInstance()
        shutil.rmtree(self._folder, ignore_errors=True)
