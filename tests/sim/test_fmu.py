import gc
import inspect
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import fmpy
import numpy as np
import pytest
from needed_tools import missing

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.model import Controller, Sum
from fuzzyctl.sim import load_scenario, simulate

pytestmark = pytest.mark.slow

SOURCE = Path(__file__).with_name("tank_fmu.c").read_text(encoding="utf-8")
VARIABLES = [
    ("inflow", 'causality="input"', 'start="0" min="0" max="40" unit="l/s"'),
    ("leak", 'causality="input"', 'start="0"'),
    ("tank.level", 'causality="output"', 'unit="m"'),
    ("pump.gain", 'causality="parameter" variability="fixed"', 'start="2"'),
    ("tau", 'causality="parameter" variability="fixed"', 'start="5"'),
]
CONTROLLER = Controller("p", [Sum("inflow", {"wanted": 1.5, "tank_level": -1})])


def description(version, once, kind="CoSimulation"):
    full = 'name="full" valueReference="9" causality="output" variability="discrete"'
    if version == 2:
        line = '<ScalarVariable name="{}" valueReference="{k}" {}><Real {}/></ScalarVariable>'
        last, key = f"<ScalarVariable {full}><Boolean/></ScalarVariable>", "guid"
    else:
        line, last, key = '<Float64 name="{}" valueReference="{k}" {} {}/>', f"<Boolean {full}/>", "instantiationToken"
    return (
        f'<fmiModelDescription fmiVersion="{version}.0" modelName="tank" {key}="1">'
        f'<{kind} modelIdentifier="tank" canBeInstantiatedOnlyOncePerProcess="{str(once).lower()}"/><ModelVariables>'
        + "".join(line.format(*variable, k=k) for k, variable in enumerate(VARIABLES))
        + f"{last}</ModelVariables><ModelStructure/></fmiModelDescription>"
    )


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    if sys.platform == "win32":
        pytest.skip("the test's FMU exports its functions as Unix compilers do")
    if not shutil.which("cc"):
        missing("there is no C compiler")
    folder = tmp_path_factory.mktemp("fmu")
    # FMPy wants every function of the standard to exist, and those that the tank lacks have nothing to do.
    wanted = set(re.findall(r"\bfmi[23][A-Z]\w+", inspect.getsource(fmpy.fmi2) + inspect.getsource(fmpy.fmi3)))
    others = "".join(f"int {name}(void) {{ return 0; }}\n" for name in wanted if f"{name}(" not in SOURCE)

    def make(version=2, once=False):
        path, library = folder / f"tank{version}{once}.fmu", folder / f"tank{once}{fmpy.sharedLibraryExtension}"
        if not library.exists():
            command = ["cc", "-shared", "-fPIC", *["-DONLY_ONCE"] * once, "-o", library, "-x", "c", "-", "-lm"]
            subprocess.run(command, input=SOURCE + others, text=True, check=True)
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("modelDescription.xml", description(version, once))
            platform = fmpy.platform if version == 2 else fmpy.platform_tuple
            archive.write(library, f"binaries/{platform}/tank{library.suffix}")
        return path

    return make


def scenario(path, **tables):
    return {
        "sample_time": 0.1,
        "duration": 3,
        "plant": {"fmu": str(path), "actions": "inflow", "integration_step": 0.05},
        "setpoints": {"wanted": {"uniform": [4, 8]}},
        "goals": {"tank_level": "wanted"},
    } | tables


@pytest.mark.parametrize(("version", "once"), [(2, False), (3, False), (2, True)])
def test_an_fmu_follows_its_equations_in_every_episode(build, version, once):
    parameters = {"pump_gain": {"spread": 0.3}, "leak": {"steps": [[1, -2]]}}
    path = build(version, once)
    carried = pickle.dumps(load_scenario(scenario(path, parameters=parameters)))
    path.unlink()
    result = simulate(pickle.loads(carried), CONTROLLER, episodes=66, traces=66)
    level, wanted, gain = 1.0, result.signals["wanted"][:, 0], result.signals["pump_gain"][:, 0]
    for k in range(31):
        np.testing.assert_allclose(result.signals["tank_level"][:, k], level)
        np.testing.assert_array_equal(result.signals["full"][:, k], level > 3)
        goal = gain * (1.5 * wanted - level) - 2 * (k >= 10)
        level = goal + (level - goal) * np.exp(-0.1 / 5)
    assert (result.units["tank_level"], result.scenario.actuators["inflow"].limits) == ("m", (0, 40))


def test_a_failed_step_fails_the_episode_and_no_file_is_left(build, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    result = simulate(
        scenario(build(), duration=20, setpoints={"wanted": {"choice": [5, 900]}}), CONTROLLER, episodes=8
    )
    np.testing.assert_array_equal(result.failed, result.signals["wanted"][:, 0] == 900)
    assert set(result.causes) == {"", "the FMU stopped, or failed a step"}
    gc.collect()
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"pump_gian": 1}, "Did you mean 'pump_gain'"),
        ({"tau": {"ramps": [[0, 1], [1, 2]]}}, "fixed once it starts"),
        ({"tau": -1}, "did not start"),
    ],
)
def test_parameters_that_an_fmu_cannot_take(build, parameters, words):
    with pytest.raises(FuzzyctlError, match=words):
        simulate(scenario(build(), parameters=parameters), CONTROLLER, episodes=1)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (None, "cannot be read as an FMU"),
        ("<fmiModelDescription", "cannot be read as an FMU"),
        (description(2, False, "ModelExchange"), "not a co-simulation FMU"),
        (description(2, False), "has no binary for"),
    ],
    ids=["no zip", "cut short", "model exchange", "no binary"],
)
def test_a_file_that_cannot_run_gets_the_scenarios_line(write, text, words):
    path = write("tank.fmu", "text")
    if text:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("modelDescription.xml", text)
    with pytest.raises(FuzzyctlError, match=words) as caught:
        load_scenario(write("s.toml", 'format = 1\nplant = "tank.fmu"'))
    assert caught.value.line == 2
