"""The packaged files build with the tools that they are for, and work."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from needed_tools import missing, need
from targets.sample_firmware import INTEGRATOR, sample, sample_vectors

from fuzzyctl import Controller, Signal, export
from fuzzyctl.files import write_files
from fuzzyctl.firmware.printers.packaging import arduino_library, self_test_files
from fuzzyctl.firmware.targets import Vectors, build
from fuzzyctl.model import Sum

STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]
ARDUINO = Path("/usr/share/arduino/hardware")


def run(folder, tool, *arguments):
    if not shutil.which(tool):
        missing(f"{tool} is not installed")
    done = subprocess.run([tool, *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def self_test_on(target, sources, vectors):
    """What the self-test returns on a target: it runs as the step of a second controller."""
    files = self_test_files(sources, vectors)
    parts = [sources.header, sources.code, files["sample_selftest.h"], files["sample_selftest.c"]]
    prelude = "\n".join(line for part in parts for line in part.splitlines() if not line.startswith('#include "'))
    board = sample("out->power = (int16_t)sample_selftest(); return 0;", prelude, name="board")
    return build(board, need(target)).run([[0, 0]]).outputs.item()


@pytest.mark.parametrize("target", ["host", "atmega328p", "cortex-m0"])
def test_the_self_test_passes_and_names_the_first_wrong_call(target):
    good = sample_vectors()
    assert self_test_on(target, sample(), good) == 0
    assert not good.track[[200, 250]].any()
    outputs = good.outputs + (np.arange(300) == 250)[:, None]
    assert self_test_on(target, sample(), Vectors(good.inputs, outputs, good.status, good.restart, good.track)) == 251
    status = good.status + (np.arange(300) == 200)
    assert self_test_on(target, sample(), Vectors(good.inputs, outputs, status, good.restart, good.track)) == 201


def test_the_self_test_fits_a_small_chip_however_many_vectors_there_are():
    vectors = sample_vectors(5000)
    assert self_test_on("atmega328p", sample(), vectors) == 0
    assert self_test_on("atmega328p", sample(INTEGRATOR.replace("(int32_t)in->error", "in->error")), vectors) == 1
    assert self_test_files(sample(), vectors)["sample_vectors.csv"].count("\n") == 5001


def test_the_vector_table():
    vectors = Vectors([[1, 2], [3, -4]], [[5], [6]], [4, 0], track=[False, True])
    assert self_test_files(sample(), vectors)["sample_vectors.csv"].splitlines() == [
        "restart,track,in.error,in.gain,out.power,status",
        "1,0,1,2,5,4",
        "0,1,3,-4,6,0",
    ]


@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -std=c99",
        "clang -std=c99",
        "avr-gcc -std=c99 -mmcu=atmega328p",
        "g++ -xc++",
        "avr-g++ -xc++ -std=c++11 -mmcu=atmega328p",
    ],
)
def test_the_self_test_compiles_without_a_warning(tmp_path, compiler):
    files = {"sample.h": sample().header, **self_test_files(sample(), sample_vectors())}
    write_files({tmp_path / name: text for name, text in files.items()})
    run(tmp_path, *compiler.split(), *STRICT, "-Os", "-c", "sample_selftest.c")


@pytest.mark.parametrize("language", ["C", "CXX"])
def test_several_exports_link_into_one_program_through_cmake(tmp_path, cli, reference, language):
    # Two share a rule base, and so the names of their helpers and tables. "test" is reserved in CMake.
    controllers = {"left": reference / "pd3x3.fis", "test": reference / "pd3x3.fis", "oven": "heater/pid"}
    for name, controller in controllers.items():
        assert (
            cli("export", controller, "--name", name, "--out", tmp_path / "générés ici", "--cmake", "--self-test").code
            == 0
        )
    lists = ["cmake_minimum_required(VERSION 3.18)", "project(robot CXX)", "add_executable(robot main.cpp)"]
    for name in controllers:
        lists += [
            f'include("générés ici/{name}.cmake")',
            f'set_source_files_properties("générés ici/{name}.c" PROPERTIES LANGUAGE {language})',
            f"target_link_libraries(robot PRIVATE fuzzyctl::{name} fuzzyctl::{name}_selftest)",
        ]
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lists), encoding="utf-8")
    includes = "".join(f'#include "{name}.h"\n#include "{name}_selftest.h"\n' for name in controllers)
    report = 'printf("%d %d %d", left_selftest(), test_selftest(), oven_selftest());'
    (tmp_path / "main.cpp").write_text(f"#include <stdio.h>\n{includes}int main() {{ {report} }}\n")
    run(tmp_path, "cmake", "-B", "build", f"-DCMAKE_CXX_FLAGS={' '.join(STRICT)}")
    run(tmp_path, "cmake", "--build", "build")
    assert run(tmp_path, str(tmp_path / "build/robot")) == "0 0 0"


def test_a_unit_stays_inside_its_comment():
    sources = sample()
    sources.interface["inputs"][0]["unit"] = "m\n#error\r\\"
    sketch = arduino_library(sources)["arduino/sample/examples/ControlLoop/ControlLoop.ino"]
    assert "  // error: codes -2000 to 2000 are -2 to 2 m #error\n  in.error" in sketch


BOARD = """
#include <stdint.h>
#include <stdio.h>
#define F(text) text
enum { A0 = 14, A1, A2, A3, A4, A5 };
struct { void begin(long) {} template <class T> void print(T) {} template <class T> void println(T) {} } Serial;
uint64_t nowUs = 123;
int adcBits = ADC_BITS, fullDuty = FULL_DUTY;
uint32_t micros() { return (uint32_t)nowUs; }
uint32_t millis() { return (uint32_t)(nowUs / 1000); }
void analogReadResolution(int bits) { adcBits = bits; }
void analogWriteRange(int top) { fullDuty = top; }
int analogRead(int) { return 1 << (adcBits - 2); }
void analogWrite(int pin, int duty) { printf("%g %d %g ", nowUs / 1e6, pin, (double)duty / fullDuty); }
#include "arduino/slow/examples/ControlLoop/ControlLoop.ino"
int main() { for (setup(); nowUs < 15000e6; nowUs += 1000000) { loop(); } }
"""


def sketch_on(folder, macros, adc_bits=10, full_duty=255):
    """Compile a sketch that copies its input every two hours, for a mock board whose pins read a quarter."""
    copying = Controller("slow", [Sum("y", {"x": 1})], inputs=[Signal("x", (-3, 5))], sample_time=7200)
    export(copying, folder, arduino=True, check=False)
    (folder / "board.cpp").write_text(BOARD)
    defines = [f"-D{macro}" for macro in (*macros.split(), f"ADC_BITS={adc_bits}", f"FULL_DUTY={full_duty}")]
    run(folder, "g++", "-Wall", "-Wextra", "-Werror", "-I.", *defines, "board.cpp", "-xc++", "slow.c", "-o", "board")


@pytest.mark.parametrize(
    ("macros", "adc_bits", "full_duty", "flash_pins"),
    [
        ("ARDUINO_ARCH_AVR", 10, 255, ()),
        ("ARDUINO_ARCH_ESP32 CONFIG_IDF_TARGET_ESP32", 12, 255, range(6, 12)),
        ("ARDUINO_ARCH_ESP8266", 10, 1023, range(6, 12)),
    ],
)
def test_the_sketch_suits_each_board_and_keeps_a_long_period(tmp_path, macros, adc_bits, full_duty, flash_pins):
    sketch_on(tmp_path, macros, adc_bits, full_duty)
    times, pins, duties = np.array(run(tmp_path, str(tmp_path / "board")).split(), float).reshape(-1, 3).T
    assert times == pytest.approx([0, 7200, 14400], abs=0.01)
    assert duties == pytest.approx(0.25, abs=0.005)
    assert pins[0] not in flash_pins


def test_the_sketch_guesses_no_pins_for_another_board(tmp_path):
    with pytest.raises(AssertionError, match="inputPins and outputPins for your board"):
        sketch_on(tmp_path, "ARDUINO_ARCH_ESP32 CONFIG_IDF_TARGET_ESP32C3")


def test_the_arduino_examples_build_for_an_uno(tmp_path, cli):
    if not ARDUINO.exists():
        missing("the Arduino core is not installed")
    assert (
        cli("export", "heater/expert", "--scenario", "heater", "--name", "oven", "--out", tmp_path, "--arduino").code
        == 0
    )
    (tmp_path / "build").mkdir()
    tools = ["-hardware", ARDUINO, "-hardware", "/usr/share/arduino-builder", "-tools", "/usr/bin"]
    # Debian's Arduino core needs this macro for any sketch, and Debian's avr-gcc 5 does not give it to C++.
    tools += ["-prefs", "compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__"]
    board = ["-fqbn", "arduino:avr:uno", "-libraries", tmp_path / "arduino", "-build-path", tmp_path / "build"]
    for example in ("ControlLoop", "SelfTest"):
        sketch = tmp_path / "arduino/oven/examples" / example / f"{example}.ino"
        run(tmp_path, "arduino-builder", "-compile", *tools, *board, sketch)
        assert (tmp_path / "build" / f"{example}.ino.hex").stat().st_size > 1000
