"""joblib's worker processes, which all jobs of a sweep or a notebook share, and their cost."""

import multiprocessing
from collections.abc import Callable, Generator, Iterable
from typing import Any

from joblib import Parallel, delayed, parallel_config

from runner.parallel.orphans import Tie

NEW_POOL_SECONDS = 1.6  # new processes must import scikit-learn first
IDLE_POOL_SECONDS = 0.05


class WorkerProcesses:
    def __init__(self) -> None:
        self._ours: set[str] = set()
        self._forgone = 0.0

    def cost(self) -> float:
        """The seconds that work must save to be worth sending there.

        What earlier work lost by going without them counts towards their start, so that many
        short jobs get them too.
        """
        start = 0.0 if _running() else NEW_POOL_SECONDS - self._forgone
        return max(start, IDLE_POOL_SECONDS)

    def forgo(self, seconds: float) -> None:
        """Note what they would have saved, had they been running."""
        self._forgone += max(seconds - IDLE_POOL_SECONDS, 0)

    def run(
        self, function: Callable[[Any, Any], Any], shared: Any, tasks: Iterable[Any], cores: int
    ) -> Generator[Any, None, None]:
        """`function(shared, task)` for each task, in order."""
        # joblib replaces a pool that has another initializer, so the caller's own is used as it is.
        borrowed = bool(_running()) and not _running() & self._ours
        tie = Tie(from_main_thread=False) if borrowed else Tie()
        start: dict[str, Any] = {} if borrowed else {"initializer": tie}
        calls = (delayed(_tied)(tie, function, shared, task) for task in tasks)
        with parallel_config("loky", inner_max_num_threads=1, **start):
            results = Parallel(cores, return_as="generator")(calls)
        self._ours, self._forgone = set() if borrowed else _running(), 0.0
        return results


def _running() -> set[str]:
    return {p.name for p in multiprocessing.active_children() if p.name.startswith("Loky")}


def _tied(tie: Tie, function: Callable[..., Any], *arguments: Any) -> Any:
    tie()
    return function(*arguments)
