"""The kNN engine's use of the workers: threads, and a checkpoint name for every step."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from runner.parallel.workers import Workers


@dataclass(frozen=True)
class Threads:
    workers: Workers | None = None  # None inside a task, which does its steps itself
    label: int = 0

    @property
    def cores(self) -> int:
        return self.workers.cores if self.workers else 1

    def within(self, *inputs: Any) -> "Threads":
        """For a step that is told from its siblings by `inputs`."""
        label = self.label
        for value in inputs if self.workers else ():
            label = zlib.crc32(np.ascontiguousarray(value).tobytes(), label)
        return Threads(self.workers, label)

    def map(
        self, function: Callable[[Any, Any], Any], shared: Any, tasks: Sequence[Any], *inputs: Any
    ) -> Iterator[Any]:
        """`function(shared, task)` for each task, in order. `inputs` start with the step's name."""
        if self.workers is None or len(tasks) <= 1:
            return (function(shared, task) for task in tasks)
        name = f"{inputs[0]}-{self.within(*inputs).label:08x}"
        return self.workers.map(function, shared, tasks, name=name, threads=True)
