"""Every name that the manual of version 0.1.0 shows still stands where it showed it."""

import subprocess
import sys
from importlib import import_module

import pytest

NAMES = {
    "fuzzyctl": """
        Controller Evaluator FallbackWarning FuzzySystem FuzzyctlError Output Policy Signal Status Term Variable check
        compare distill explain export fit grid identify learn load load_scenario model partition plot report save
        simplify simulate tune
    """,
    "fuzzyctl.analysis": "Check Explanation Simplification find_hole",
    "fuzzyctl.engine": "Stepper lower",
    "fuzzyctl.firmware": "Export decode encode firmware_stepper quantise simulate_firmware",
    "fuzzyctl.firmware.targets": "Sources build",
    "fuzzyctl.formats": "ConversionWarning",
    "fuzzyctl.learning": "Fit FuzzyClassifier FuzzyRegressor Learning Stream repair",
    "fuzzyctl.model": "Angle Difference Integrator Limit LowPass Magnitude Modes Product Sum",
    "fuzzyctl.reporting": "Report",
    "fuzzyctl.reporting.design": "plot_sets",
    "fuzzyctl.sim": """
        Action Comparison Parameter Plant Quantity Scenario ScenarioEnv ScenarioVectorEnv Simulation State cos exp log
        sin tanh
    """,
    "fuzzyctl.tuning": "BinaryGA Genome Scorer Space Tuning parameters",
}


@pytest.mark.parametrize("module", NAMES)
def test_the_names_can_be_imported(module):
    imported = import_module(module)
    assert [name for name in NAMES[module].split() if not hasattr(imported, name)] == []


def test_the_dotted_paths_work_after_importing_only_fuzzyctl():
    paths = "model.Sum firmware.quantise firmware.targets.build learning.repair reporting.design.plot_sets"
    code = "; ".join(["import fuzzyctl", *(f"assert callable(fuzzyctl.{path})" for path in paths.split())])
    subprocess.run([sys.executable, "-c", code], check=True)
