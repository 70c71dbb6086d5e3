"""The targets run the C as a chip would, and measure what a data sheet predicts."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from needed_tools import need
from targets.sample_firmware import INTEGRATOR, sample, sample_vectors

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.firmware import quantise
from fuzzyctl.firmware.targets import (
    TARGETS,
    DoesNotFit,
    MissingToolchain,
    Sources,
    build,
    chips,
    find_target,
    toolchains,
)

CHIPS = [name for name in TARGETS if name != "host"]
ONE_CALL = [[1, 2]]


def assembly(*instructions):
    """A step that is these instructions and nothing else."""
    sources = sample()
    text = sources.code[: sources.code.index("sample_status_t sample_step")]
    lines = "\\n".join(
        [".text", ".balign 4", ".global sample_step", ".type sample_step, %function", "sample_step:", *instructions]
    )
    return Sources("sample", sources.header, f'{text}__asm__("{lines}\\n");\n', sources.interface)


def footprint(sources, target):
    built = build(sources, need(target))
    return built.footprint(built.run(ONE_CALL))


@pytest.mark.parametrize("target", TARGETS)
def test_init_step_and_track_match_python(target):
    vectors = sample_vectors()
    run = build(sample(), need(target)).run(vectors.inputs, vectors.restart, vectors.track, vectors.outputs)
    assert set(vectors.status) == {0, 4, 8}
    np.testing.assert_array_equal(run.outputs, vectors.outputs)
    np.testing.assert_array_equal(run.status, vectors.status)


def test_only_the_avr_shows_a_missing_cast():
    sources = sample(INTEGRATOR.replace("(int32_t)in->error", "in->error"))
    assert build(sources, need("cortex-m0")).verify(sample_vectors())
    with pytest.raises(FuzzyctlError, match=r"sample.c on atmega328p differs in \d+ of 300 calls: call 1,"):
        build(sources, need("atmega328p")).verify(sample_vectors())


@pytest.mark.parametrize(
    ("old", "new"),
    [("? 0 : 4", "? 0 : 2"), ("    out->power = state->total;\n    if", "    if")],
    ids=["wrong status", "output not written"],
)
def test_verify_finds(old, new):
    with pytest.raises(FuzzyctlError, match="differs"):
        build(sample(INTEGRATOR.replace(old, new)), need("host")).verify(sample_vectors())


def test_an_init_that_relies_on_zeroed_memory_is_found():
    sources = sample()
    lazy = Sources("sample", sources.header, sources.code.replace("state->total = 0;", ""), sources.interface)
    with pytest.raises(FuzzyctlError, match="differs"):
        build(lazy, need("host")).verify(sample_vectors())


def test_avr_cycles_and_stack_follow_the_instruction_set():
    measured = footprint(assembly("push r2", "push r3", "nop", "pop r3", "pop r2", "ret"), "atmega328p")
    # call 4, two pushes 4, nop 1, two pops 4, ret 4; the return address and two registers.
    assert (measured.time, measured.time_unit, measured.stack) == (17, "cycles", 4)
    # The state, two inputs and an output.
    assert measured.ram == 4 + 8


@pytest.mark.parametrize(
    ("target", "instructions", "stack"),
    [
        ("cortex-m0", ["push {r4, r5}", "nop", "pop {r4, r5}", "bx lr"], 8),
        ("cortex-m4", ["sub sp, #40", "nop", "add sp, #40", "bx lr"], 40),
        ("rv32", ["addi sp, sp, -32", "nop", "addi sp, sp, 32", "ret"], 32),
    ],
)
def test_instructions_and_stack_are_counted_from_call_to_return(target, instructions, stack):
    measured = footprint(assembly(*instructions), target)
    assert (measured.time, measured.time_unit, measured.stack) == (5, "instructions", stack)


@pytest.mark.parametrize("condition", ["eq", "ne"])
def test_the_skipped_instructions_of_an_it_block_count(condition):
    other = {"eq": "ne", "ne": "eq"}[condition]
    block = [f"itte {condition}", f"add{condition}.w r1, r1, #300", f"mov{condition} r2, r1", f"mov{other} r3, r1"]
    assert footprint(assembly("cmp r0, r0", *block, "nop", "bx lr"), "cortex-m4").time == 1 + 7


def test_tables_are_read_beyond_the_first_64_kib_of_an_avr(reference):
    need("atmega328p")
    result = quantise(reference / "pd3x3.fis", form="table")
    # The linker puts this section first, as it may do with the constants of other files.
    padding = '__asm__(".pushsection .vectors,\\"ax\\"\\n.space 70000\\n.popsection");\n'
    mega = chips.Avr("atmega2560", flash=256 * 1024, ram=8192)
    sources = replace(result.sources, code=padding + result.sources.code)
    assert build(sources, mega).verify(result.vectors(200)).flash > 70_000


def test_a_frame_across_a_page_of_avr_ram_is_measured_exactly():
    """The stack pointer is written in two halves, and points far too low in between."""

    def move(by):
        return [f"subi r30, lo8({by})", f"sbci r31, hi8({by})", "out 0x3e, r31", "out 0x3f, r0", "out 0x3d, r30"]

    step = assembly("in r0, 0x3f", "in r30, 0x3d", "in r31, 0x3e", *move(250), *move(-250), "ret")
    assert footprint(step, "atmega328p").stack == 252


def with_table(size):
    table = f'__attribute__((section(".text.table"))) const uint8_t table[{size}] = {{1}};'
    return sample("out->power = (int16_t)(uintptr_t)&table[in->error]; return 0;", table)


@pytest.mark.parametrize("target", CHIPS)
def test_flash_grows_by_the_size_of_a_table(target):
    small, large = (footprint(with_table(size), target).flash for size in (16, 1016))
    assert large - small == 1000
    assert 16 < small < 200


@pytest.mark.parametrize(("target", "size"), [("atmega328p", 32700), ("cortex-m0", 300_000)])
def test_a_program_too_large_is_refused(target, size):
    with pytest.raises(DoesNotFit, match="does not fit"):
        build(with_table(size), need(target))


@pytest.mark.parametrize(
    ("target", "instructions", "message"),
    [
        ("atmega328p", ["1: rjmp 1b"], "did not return"),
        ("atmega328p", ["jmp 0"], "crashed"),
        ("atmega328p", ["1: push r0", "rjmp 1b"], "ran out of RAM"),
        ("cortex-m0", ["1: b 1b"], "did not return"),
        ("cortex-m0", ["movs r0, #0", "ldr r0, [r0]", "bx lr"], "crashed"),
        ("cortex-m0", ["1: push {r0}", "b 1b"], "ran out of RAM"),
        # sdiv, which only a larger core has.
        ("cortex-m0", [".hword 0xfb90, 0xf0f1", "bx lr"], "crashed"),
        ("rv32", ["lw a0, 0(zero)", "ret"], "crashed"),
    ],
)
def test_a_fault_on_the_chip_is_an_error(target, instructions, message):
    with pytest.raises(FuzzyctlError, match=f"{message}.* on {target}"):
        build(assembly(*instructions), need(target)).run(ONE_CALL)


def test_sound_code_passes_the_sanitizers():
    assert build(sample(), need("host"), sanitize=True).verify(sample_vectors()) is None


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("out->power = (int16_t)(in->gain * 2000000000 / 7); return 0;", "signed integer overflow"),
        ("const int16_t *volatile codes = &in->error; out->power = codes[in->gain]; return 0;", "buffer-overflow"),
    ],
)
def test_the_sanitizers_stop_unsound_code(body, message):
    with pytest.raises(FuzzyctlError, match=message):
        build(sample(body), need("host"), sanitize=True).run(ONE_CALL)


def test_a_compile_error_is_shown():
    with pytest.raises(FuzzyctlError, match=r"(?s)sample.c does not build for host.*nonsense"):
        build(sample("return nonsense;"), need("host"))


@pytest.mark.parametrize("name", ["harness", "record", "stdint", "main"])
def test_a_name_cannot_clash_with_the_harness(name):
    assert build(sample(name=name), need("atmega328p")).verify(sample_vectors(20))


@pytest.mark.parametrize(
    ("target", "command"),
    [
        ("host", "pip install"),
        ("atmega328p", "apt install gcc gcc-avr"),
        ("rv32", r'pip install "fuzzyctl\[targets\]"'),
    ],
)
def test_a_missing_toolchain_gives_the_command_that_installs_it(monkeypatch, target, command):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    for module in (toolchains, chips):
        monkeypatch.setattr(module, "package_folder", lambda package: None)
    with pytest.raises(MissingToolchain, match=command):
        build(sample(), target)


def test_a_compiler_that_does_not_work_counts_as_missing(monkeypatch, tmp_path):
    monkeypatch.setattr(shutil, "which", lambda name: str(tmp_path / "broken"))
    with pytest.raises(MissingToolchain, match="apt install build-essential"):
        build(sample(), "host")


def test_ziglang_stands_in_for_a_missing_compiler(monkeypatch):
    need("cortex-m0")
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert "zig" in find_target("host").compiler()[0]
    assert build(sample(), "host").verify(sample_vectors()) is None


def test_a_cache_folder_that_cannot_be_written_is_no_obstacle(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FUZZYCTL_CACHE", str(tmp_path / "file"))
    assert build(sample(), need("host")).run([[1000, 7]]).outputs.tolist() == [[7]]


def test_the_compiled_driver_is_kept_where_the_user_says(monkeypatch, tmp_path):
    monkeypatch.setenv("FUZZYCTL_CACHE", str(tmp_path))
    build(sample(), need("host"))
    assert list((tmp_path / "targets").iterdir())


def test_a_misspelt_target_gets_the_nearest_name():
    assert find_target("ATmega328P").flash == 32768
    with pytest.raises(FuzzyctlError, match="Did you mean 'cortex-m0'"):
        find_target("cortexm0")


@pytest.mark.parametrize("inputs", [[1, 2], [[1, 2, 3]], [[0.5, 1.0]], [[40000, 0]], [[0, -(2**32)]]])
def test_inputs_that_are_not_codes_are_refused(inputs):
    with pytest.raises(FuzzyctlError, match="codes"):
        build(sample(), need("host")).run(inputs)
