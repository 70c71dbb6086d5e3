"""An export replaces only what is its own."""

import os

import pytest

from fuzzyctl import FuzzyctlError, export
from fuzzyctl.files import without_checksum

SKETCH = "arduino/oven/examples/ControlLoop/ControlLoop.ino"
EVERYTHING = {"arduino": True, "cmake": True, "self_test": True, "tables": True, "form": "table", "check": False}


@pytest.fixture
def export_oven(reference, tmp_path):
    def run(input_bits=5, **options):
        return export(reference / "pd3x3.fis", tmp_path, name="oven", input_bits=input_bits, **EVERYTHING, **options)

    return run


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_an_earlier_export_is_replaced_whatever_its_line_endings(export_oven, tmp_path):
    export_oven()
    (tmp_path / "oven.c").write_bytes((tmp_path / "oven.c").read_bytes().replace(b"\n", b"\r\n"))
    files = export_oven(input_bits=6).files
    assert contents(tmp_path) == {
        path: text.encode() if isinstance(text, str) else text for path, text in files.items()
    }


@pytest.mark.parametrize(
    "path", ["oven.c", "oven.h", "oven.json", "oven.cmake", "oven_u.csv", "oven_u.bin", "arduino/oven/src/oven.c"]
)
def test_a_file_of_the_user_stops_the_export_unless_forced(export_oven, tmp_path, path):
    (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / path).write_bytes(b"mine \xff")
    with pytest.raises(FuzzyctlError, match="--force"):
        export_oven()
    assert contents(tmp_path) == {path: b"mine \xff"}
    export_oven(force=True)
    assert contents(tmp_path)[path] != b"mine \xff"


@pytest.mark.parametrize("edit", [lambda text: text + "int mine;\n", lambda text: text.replace("2u", "3u")])
def test_an_edited_source_stops_the_export(export_oven, tmp_path, edit):
    export_oven()
    (tmp_path / "oven.h").write_text(edit((tmp_path / "oven.h").read_text()))
    before = contents(tmp_path)
    with pytest.raises(FuzzyctlError, match=r"oven\.h.*edited"):
        export_oven(input_bits=6)
    assert contents(tmp_path) == before


def test_an_edited_sketch_is_kept_while_its_library_is_renewed(export_oven, tmp_path):
    export_oven()
    mine = (tmp_path / SKETCH).read_text().replace("{9, 10", "{6, 10")
    (tmp_path / SKETCH).write_text(mine)
    result = export_oven(input_bits=6)
    assert (tmp_path / SKETCH).read_text() == mine
    assert (tmp_path / "arduino/oven/src/oven.c").read_text() == result.files["oven.c"]
    assert f"kept {SKETCH}" in str(result)
    assert result.summary()["kept"] == [str(tmp_path / SKETCH)]


def test_sources_without_a_checksum_are_judged_by_their_age_and_backed_up(export_oven, tmp_path):
    for path, text in export_oven().files.items():
        if isinstance(text, str):
            (tmp_path / path).write_text(without_checksum(text))
        os.utime(tmp_path / path, (1e9, 1e9))
    before = contents(tmp_path)
    for edited in ("oven.c", SKETCH):
        os.utime(tmp_path / edited, (1e9 + 60, 1e9 + 60))
    with pytest.raises(FuzzyctlError, match=r"oven\.c.*edited"):
        export_oven(input_bits=6)
    os.utime(tmp_path / "oven.c", (1e9, 1e9))
    export_oven(input_bits=6)
    after = contents(tmp_path)
    assert after["oven.c.old"] == before["oven.c"] != after["oven.c"]
    assert after[SKETCH] == before[SKETCH]


def test_the_command_takes_force(cli, tmp_path):
    (tmp_path / "oven.c").write_text("mine")
    command = ["export", "heater/pid", "--name", "oven", "--out", tmp_path]
    assert [cli(*command).code, cli(*command, "--force").code] == [1, 0]
