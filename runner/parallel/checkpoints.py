"""Finished tasks on disk, so that an interrupted job goes on where it stopped."""

import hashlib
import os
import pickle
from collections.abc import Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from runner.messages import JobError

SECONDS_PER_FILE = 0.5  # quick tasks share a file
BYTES_PER_SECOND = 8e6  # of work saved: about 2% of that time goes to writing them


class Checkpoints:
    """The saved results of one list of tasks, by key. Without a folder it saves nothing.

    A file is named by the digest of its content, so the tasks of a damaged one are run again.
    """

    def __init__(self, folder: Path | None, name: str, cores: int) -> None:
        self._folder = folder and folder / quote(name, safe="")
        self._cores = cores
        self._saved: dict[Hashable, bytes] = {}
        self._unwritten: dict[Hashable, bytes] = {}
        self._seconds = 0.0
        for path in self._folder.glob("*.pickle") if self._folder else ():
            with suppress(OSError):
                if _name(content := path.read_bytes()) == path.name:
                    self._saved |= pickle.loads(content)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._saved

    def take(self, key: Hashable) -> Any:
        return pickle.loads(self._saved.pop(key))

    def offer(self, key: Hashable, result: Any, seconds: float) -> None:
        """Save a result, unless it is about as quick to compute again."""
        if self._folder is None or _size(result) > BYTES_PER_SECOND * seconds / self._cores:
            return
        self._unwritten[key] = pickle.dumps(result, protocol=5)
        self._seconds += seconds / self._cores
        if self._seconds >= SECONDS_PER_FILE:
            _write(self._folder, pickle.dumps(self._unwritten))
            self._unwritten, self._seconds = {}, 0.0


def _size(result: Any) -> int:
    """Its pickled size, found without copying its arrays."""
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(result, protocol=5, buffer_callback=buffers.append)
    return len(rest) + sum(buffer.raw().nbytes for buffer in buffers)


def _name(content: bytes) -> str:
    return f"{hashlib.sha256(content).hexdigest()[:32]}.pickle"


def _write(folder: Path, content: bytes) -> None:
    path = folder / _name(content)
    partial = path.with_suffix(".partial")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise JobError(
            f"Cannot write a checkpoint in {folder}: {error.strerror}. Make room there, or "
            "choose another output_dir."
        ) from error
