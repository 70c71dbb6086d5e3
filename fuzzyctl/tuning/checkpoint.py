"""Checkpoints: a log of every score, in JSON lines.

A search is a function of its seed and its scores. To resume, it runs again from the beginning and reads the scores
that it has had before from the log, so no method has any state to save, and a larger budget carries on from there.
"""

import hashlib
import json
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fuzzyctl.errors import FuzzyctlError
from fuzzyctl.files import PathLike, write_file
from fuzzyctl.tuning.objective import Scores

_FORMAT_NAME = "fuzzyctl tuning checkpoint"
_FORMAT = f"{_FORMAT_NAME} 2"


def digest(*parts: Any) -> str:
    """A short hash of arrays, and of any other objects that their `repr` describes fully."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(part.tobytes() if isinstance(part, np.ndarray) else repr(part).encode())
    return hashed.hexdigest()[:24]


class Checkpoint:
    """The log of scores. Without a path it only measures time.

    `identity` has a digest of each thing that must be the same as when the file was begun.
    """

    def __init__(self, path: PathLike | None = None, identity: Mapping[str, str] | None = None) -> None:
        self._path = None if path is None else Path(path)
        self._known: dict[str, tuple[float, Scores]] = {}
        #: The time that the scores so far took, those read from the log included.
        self.seconds = 0.0
        self._last = time.perf_counter()
        if self._path:
            header = {"format": _FORMAT, **(identity or {})}
            if self._path.is_dir() or (self._path.exists() and self._path.stat().st_size):
                self._read(self._path, header)
            else:
                write_file(self._path, json.dumps(header))

    def _read(self, path: Path, header: dict[str, str]) -> None:
        first, *lines = path.read_bytes().splitlines() if path.is_file() else [b""]
        written = _parsed(first)
        if written.get("format") != _FORMAT and str(written.get("format")).startswith(_FORMAT_NAME):
            raise FuzzyctlError(
                "this checkpoint was made by another version of fuzzyctl", "Give a new file.", file=path
            )
        if written.get("format") != _FORMAT:
            raise FuzzyctlError("this is not a tuning checkpoint", "Give a new file, or an earlier run's.", file=path)
        for name, value in header.items():
            if written.get(name) != value:
                fix = "Resume with what it was made from, or give a new file."
                raise FuzzyctlError(f"this checkpoint was made with another {name}", fix, file=path)
        for entry in map(_parsed, lines):
            # A line that a kill cut short is simply scored again.
            if entry.get("check") == digest(entry.get("key"), entry.get("seconds"), entry.get("scores")):
                self._known[entry["key"]] = entry["seconds"], Scores(*map(np.array, entry["scores"]))

    def scores(self, request: tuple[Any, ...], compute: Callable[[], Scores]) -> Scores:
        """The scores logged for a request, or else those computed now."""
        key = digest(*request) if self._path else ""
        if key in self._known:
            seconds, scores = self._known.pop(key)
        else:
            scores = compute()
            seconds = time.perf_counter() - self._last
            if self._path:
                entry = {"key": key, "seconds": seconds, "scores": [scores.table.tolist(), scores.difficulty.tolist()]}
                with self._path.open("a", encoding="utf-8") as file:
                    file.write("\n" + json.dumps(entry | {"check": digest(*entry.values())}))
        self.seconds += seconds
        self._last = time.perf_counter()
        return scores


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return entry if isinstance(entry, dict) else {}
