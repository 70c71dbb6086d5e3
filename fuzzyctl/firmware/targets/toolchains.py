"""Finding and running compilers."""

import hashlib
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import cache_folder, replacing
from fuzzyctl.firmware.targets.sources import TEMPLATES

INSTALL_EXTRA = 'pip install "fuzzyctl[targets]"'
LIBRARY_SUFFIX = ".dll" if sys.platform == "win32" else ".so"
#: Fused multiply-adds would round the conversion between values and codes differently from the twin's.
LIBRARY_FLAGS = ("-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-ffp-contract=off")


class MissingToolchain(FuzzyctlError):
    """A compiler or emulator is not installed. The fix is the command that installs it."""


class ToolFailed(FuzzyctlError):
    """A compiler or a compiled program ended with an error."""

    output = ""


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """A temporary folder for a compiler's files."""
    # Windows cannot delete a library that is loaded.
    return tempfile.TemporaryDirectory(prefix="fuzzyctl-", ignore_cleanup_errors=True)


@cache
def _cache_of_this_run() -> tempfile.TemporaryDirectory[str]:
    return scratch_folder()


def _writable_cache() -> Path:
    """The folder that keeps compiled drivers between runs. If it cannot be written, a temporary one stands in."""
    folder = cache_folder("targets")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return Path(_cache_of_this_run().name)
    return folder


def package_folder(package: str) -> Path | None:
    """The folder of an installed `package`, found without importing it."""
    spec = importlib.util.find_spec(package)
    return Path(spec.origin).parent if spec and spec.origin else None


def zig_compiler() -> list[str] | None:
    """The command for the C compiler of the `targets` extra, if that is installed."""
    folder = package_folder("ziglang")
    return [str(folder / "zig"), "cc"] if folder else None


def host_compiler() -> list[str]:
    """The system's C compiler, or else the one in the `targets` extra."""
    if installed := next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None):
        return [installed]
    if zig := zig_compiler():
        return zig
    raise MissingToolchain("no C compiler is installed", f"Install gcc or clang, or run: {INSTALL_EXTRA}")


def run_tool(command: Sequence[str | Path], folder: Path, failure: str, fix: str = "") -> str:
    """Run a `command` in a `folder`, and give what it printed.

    If it fails, the error begins with the text `failure` and ends with `fix`.
    """
    settings = {"ZIG_GLOBAL_CACHE_DIR": str(_writable_cache() / "zig"), "ZIG_LOCAL_CACHE_DIR": str(folder / "zig")}
    # The leak checker fails under debuggers and in some containers, and a controller has no heap.
    settings |= {"ASAN_OPTIONS": "detect_leaks=0", "LC_ALL": "C"}
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise ToolFailed(f"{failure}: cannot run {command[0]} ({error.strerror})", fix) from None
    if done.returncode:
        output = (done.stderr or done.stdout).strip()
        shown = "\n".join(output.splitlines()[:12]) or f"exit status {done.returncode}"
        failed = ToolFailed(f"{failure}:\n{shown}", fix)
        failed.output = output
        raise failed
    return done.stdout


def driver_library(back_end: str, install: str, flags: Sequence[str] = (), emulator_header: Path | None = None) -> Path:
    """The driver as a shared library. It serves every controller, so it is compiled once and cached.

    Args:
        back_end: The C file in templates/ that runs one kind of target.
        install: The advice to give if compiling fails.
        flags: Further options for the compiler.
        emulator_header: A header that changes with the emulator's version, so that a new version gets a new driver.
    """
    compiler = host_compiler()
    code = [TEMPLATES / "driver.c", TEMPLATES / back_end]
    files = filter(None, [*code, TEMPLATES / "driver.h", TEMPLATES / "record.h", emulator_header])
    recipe = repr([compiler, LIBRARY_FLAGS, flags, platform.machine()])
    digest = hashlib.sha256(recipe.encode() + b"".join(file.read_bytes() for file in files)).hexdigest()
    library = _writable_cache() / f"{Path(back_end).stem}-{digest[:16]}{LIBRARY_SUFFIX}"
    if not library.exists():
        with scratch_folder() as folder:
            built = Path(folder, f"driver{LIBRARY_SUFFIX}")
            command: list[str | Path] = [*compiler, *LIBRARY_FLAGS, *code, *flags, "-lm", "-o", built]
            try:
                run_tool(command, Path(folder), "the C compiler cannot build the driver that runs a controller")
            except ToolFailed as error:
                raise MissingToolchain(error.cause, install) from None
            with replacing(library) as scratch:
                shutil.copy(built, scratch)
    return library
