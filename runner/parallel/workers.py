"""Runs tasks under one core budget: inline, in threads, in worker processes or on Dask."""

import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import cloudpickle
import numpy as np
from joblib import parallel_config
from joblib.externals.loky.process_executor import BrokenProcessPool

from runner.messages import JobError
from runner.parallel.checkpoints import Checkpoints
from runner.parallel.cores import count_cores, library_threads
from runner.parallel.processes import WorkerProcesses
from runner.parallel.progress import Progress

Timed = tuple[Any, float]  # a task's result and its seconds
Results = Generator[Timed, None, None]

ASSUMED_CLUSTER_CORES = 32  # its workers come and go
TASKS_AHEAD_PER_CORE = 3  # of the reader, so that unread results take little memory
TASKS_AHEAD_ON_CLUSTER = 1000

_PROCESSES = WorkerProcesses()  # they outlive a job


@dataclass(frozen=True, eq=False)
class _Work:
    function: Callable[[Any, Any], Any]
    shared: Any
    tasks: Sequence[Any]

    def __len__(self) -> int:
        return len(self.tasks)

    def run(self, position: int, threads: int = 1) -> Timed:
        start = time.perf_counter()
        with library_threads(threads, "openmp"):  # OpenMP keeps a limit for each thread
            result = self.function(self.shared, self.tasks[position])
        return result, time.perf_counter() - start

    def packed(self) -> np.ndarray:
        """As an array, which joblib hands to all of its workers through one mapped file."""
        return np.frombuffer(cloudpickle.dumps(self), np.uint8)


class Workers:
    """A job's cores, its cluster if it has one, and its checkpoints.

    Under `verbose`, long work tells how much of it is left.
    """

    def __init__(
        self,
        n_jobs: int = -1,
        checkpoints: Path | None = None,
        dask: bool = False,
        address: str | None = None,
        verbose: bool = False,
    ) -> None:
        self.cores = count_cores(n_jobs)
        self.width = ASSUMED_CLUSTER_CORES if dask else self.cores  # tasks that may run at once
        self.progress = Progress(self.cores, verbose)
        self._dask, self._address = dask, address
        self._checkpoints = checkpoints
        self._resources = ExitStack()

    @contextmanager
    def scope(self, name: str) -> Iterator[None]:
        """Keep the checkpoints of one part of a job apart from those of its other parts."""
        whole = self._checkpoints
        self._checkpoints = whole and whole / name
        try:
            yield
        finally:
            self._checkpoints = whole

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._resources.close()

    def map(
        self,
        function: Callable[[Any, Any], Any],
        shared: Any,
        tasks: Sequence[Any],
        *,
        name: str,
        threads: bool = False,
        keys: Sequence[Hashable] | None = None,
        fits: Sequence[int] | None = None,
    ) -> Iterator[Any]:
        """Yield `function(shared, task)` in task order. `threads` says that it frees the GIL.

        A checkpoint is found by `name` and the task's key, which is its position unless given.
        If these tasks are all of an engine's work, `fits` says how many fits each stands for.
        """
        keys = range(len(tasks)) if keys is None else keys
        saved = Checkpoints(self._checkpoints, name, self.cores)
        work = _Work(function, shared, [tasks[i] for i, key in enumerate(keys) if key not in saved])
        sizes = fits or [1] * len(tasks)
        step = self.progress.step(name.partition("-")[0], sizes, whole=fits is not None)
        with closing(self._run(work, threads)) as results, step as advance:
            for key, size in zip(keys, sizes, strict=True):
                if key in saved:
                    result, seconds = saved.take(key), None
                else:
                    result, seconds = next(results)
                    saved.offer(key, result, seconds)
                advance(size, seconds)
                yield result

    def _run(self, work: _Work, threads: bool) -> Results:
        if self._dask:
            yield from self._on_cluster(work)
        elif self.cores == 1 or len(work) == 1:
            with library_threads(self.cores, "blas"):
                yield from (work.run(position, self.cores) for position in range(len(work)))
        else:
            pool = ThreadPoolExecutor(self.cores)
            with library_threads(1, "blas"), ExitStack() as stack:
                stack.callback(pool.shutdown, wait=False, cancel_futures=True)
                if threads:
                    ahead = TASKS_AHEAD_PER_CORE * self.cores
                    yield from _in_order(lambda n: pool.submit(work.run, n), len(work), ahead)
                else:
                    yield from _as_needed(work, pool, self.cores)

    @cached_property
    def _cluster(self) -> Any:
        from runner.parallel.cluster import connect

        return self._resources.enter_context(connect(self._address, self.cores))

    def _on_cluster(self, work: _Work) -> Results:
        with self._cluster.holding(work.packed()) as parcel:
            submit = partial(self._cluster.submit, _run_packed, uuid.uuid4().hex, parcel)
            yield from _in_order(submit, len(work), TASKS_AHEAD_ON_CLUSTER)


def _in_order(submit: Callable[[int], Any], count: int, ahead: int) -> Results:
    """On plain futures: joblib's `Parallel` polls every 10 ms, and runs far ahead of its reader."""
    running: deque[Any] = deque()
    for position in range(count):
        running.append(submit(position))
        if len(running) > ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def _as_needed(work: _Work, pool: ThreadPoolExecutor, cores: int) -> Results:
    """One task at a time, until their pace shows that worker processes will repay their start.

    The task runs in a thread so that, however long it is, the others need not wait for it.
    """
    cost, spare, start = _PROCESSES.cost(), 1 - 1 / cores, time.perf_counter()
    for position in range(len(work)):
        task, rest = pool.submit(work.run, position), range(position + 1, len(work))
        if rest:
            break_even = cost * (position + 1) / (len(rest) * spare)
            patience = start + max(break_even, cost / 8) - time.perf_counter()
            if wait([task], max(patience, 0)).not_done:
                yield from _drain(task.result, _in_processes(work, rest, cores))
                return
        result = task.result()
        if not rest:
            _PROCESSES.forgo((time.perf_counter() - start) * spare)
        yield result


def _in_processes(work: _Work, positions: range, cores: int) -> Results:
    key, parcel = uuid.uuid4().hex, work.packed()
    return _PROCESSES.run(partial(_run_packed, key), parcel, positions, cores)


def _drain(first: Callable[[], Timed], results: Results) -> Results:
    try:
        yield first()
        for result in results:  # noqa: UP028 - `yield from` would close it, with the warning
            yield result
    except BrokenProcessPool as error:
        raise JobError(
            "A worker process died, most often for lack of memory. Run the job again with a "
            "smaller n_jobs; with the same output_dir it goes on from its finished folds."
        ) from error
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks it cancels
            results.close()


_unpacked: dict[str, _Work] = {}  # in a worker: the work in hand, unpickled once


def _run_packed(key: str, parcel: np.ndarray, position: int) -> Timed:
    work = _unpacked.get(key)
    if work is None:
        _unpacked.clear()
        work = _unpacked[key] = cloudpickle.loads(parcel)
    # The task has one core, so an estimator's own joblib calls stay inside it.
    with library_threads(1, "blas"), parallel_config("sequential"):
        return work.run(position)
