"""LLVM text to machine code in this process, through a cache on disk.

The text itself is the key, so no edit can leave stale code behind. A missing, damaged or unwritable cache costs a
compilation and nothing else.
"""

import hashlib
import os
import threading
from contextlib import suppress
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import cache_folder, write_file

_MOST_FILES = 4000
_KEPT_LOADED = 128

_lock = threading.Lock()
_loaded: "WeakValueDictionary[str, MachineCode]" = WeakValueDictionary()
_recent: dict[str, "MachineCode"] = {}

counts = {"compiled": 0, "read": 0}
"""How many kernels this process has compiled, and how many it has read from the disk."""


class Effort(IntEnum):
    """How hard LLVM works on a kernel."""

    #: Several times sooner, for code that runs only briefly. It is not kept on disk.
    LEAST = 0
    #: Instruction selection and register allocation. Our own scheduling has done the rest.
    USUAL = 1
    #: LLVM's optimiser too, for kernels that work through arrays item by item.
    MOST = 2


@cache
def _llvm() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


@cache
def _processor() -> tuple[str, str]:
    """Its name and its features. FUZZYCTL_CPU names another one, such as "x86-64-v3", to try the code for that."""
    if name := os.environ.get("FUZZYCTL_CPU"):
        return name, ""
    return _llvm().get_host_cpu_name(), _llvm().get_host_cpu_features().flatten()


def register_lanes() -> int:
    """How many floats one of the processor's vector registers holds."""
    name, features = _processor()
    return 8 if "+avx512f" in features else 4 if "+avx," in features or name == "x86-64-v3" else 2


def _target_machine(effort: Effort) -> Any:
    name, features = _processor()
    target = _llvm().Target.from_triple(_llvm().get_process_triple())
    return target.create_target_machine(name, features, opt=2 if effort else 0, jit=True)


class MachineCode:
    """A loaded function. Its `address` is valid for as long as this object lives."""

    def __init__(self, image: bytes) -> None:
        llvm = _llvm()
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine(Effort.LEAST))
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(image))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address("kernel")


def machine_code(text: str, effort: Effort = Effort.USUAL) -> MachineCode:
    """The function `kernel` of this LLVM `text`. It is compiled with that `effort`."""
    setting = (_llvm().llvm_version_info, _llvm().get_process_triple(), _processor(), effort)
    key = hashlib.sha256(f"{setting}{text}".encode()).hexdigest()[:40]
    with _lock:
        code = _loaded.get(key) or _loaded.setdefault(key, MachineCode(_read(key) or _compile(text, effort, key)))
        _recent[key] = _recent.pop(key, code)
        if len(_recent) > _KEPT_LOADED:
            del _recent[next(iter(_recent))]
    return code


def _checksum(key: str, image: bytes) -> bytes:
    return hashlib.sha256(key.encode() + image).digest()


def _read(key: str) -> bytes | None:
    with suppress(OSError):
        content = (cache_folder("code") / key).read_bytes()
        if content[:32] == _checksum(key, content[32:]):
            counts["read"] += 1
            return content[32:]
    return None


def _compile(text: str, effort: Effort, key: str) -> bytes:
    llvm = _llvm()
    # A context of its own, because a context never frees the constants that it has seen.
    with llvm.create_context() as context, llvm.parse_assembly(text, context) as module:
        module.verify()
        with _target_machine(effort) as target:
            if effort == Effort.MOST:
                module.triple, module.data_layout = target.triple, str(target.target_data)
                builder = llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=2))
                builder.getModulePassManager().run(module, builder)
            image: bytes = target.emit_object(module)
    counts["compiled"] += 1
    if effort == Effort.LEAST:
        return image
    with suppress(OSError, FuzzyctlError):
        cache_folder("code").mkdir(mode=0o700, parents=True, exist_ok=True)
        write_file(cache_folder("code") / key, _checksum(key, image) + image)
        # Listing the folder takes time, so only one key in 256 does it.
        if key.startswith("00"):
            files = sorted(filter(Path.is_file, cache_folder("code").iterdir()), key=lambda file: file.stat().st_atime)
            for file in files[:-_MOST_FILES]:
                file.unlink()
    return image
