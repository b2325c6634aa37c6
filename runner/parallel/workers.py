"""Runs tasks under one core budget: inline, in threads, in worker processes or on Dask."""

import multiprocessing
import sys
import time
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import cloudpickle
import numpy as np
from joblib import Parallel, delayed, parallel_config
from joblib.externals.loky.process_executor import BrokenProcessPool
from joblib.parallel import ThreadingBackend

from runner.messages import JobError
from runner.parallel.checkpoints import Checkpoints
from runner.parallel.cores import count_cores, library_threads

Timed = tuple[Any, float]  # a task's result and its seconds
Results = Generator[Timed, None, None]

NEW_POOL_SECONDS = 2.0  # new worker processes must import scikit-learn first
IDLE_POOL_SECONDS = 0.05
ASSUMED_CLUSTER_CORES = 32  # its workers come and go
QUIET_SECONDS = 2.0  # work shorter than this shows no progress bar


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
    """A job's cores, its cluster if it has one, and its checkpoints."""

    def __init__(
        self,
        n_jobs: int = -1,
        checkpoints: Path | None = None,
        dask: bool = False,
        address: str | None = None,
    ) -> None:
        self.cores = count_cores(n_jobs)
        self.width = ASSUMED_CLUSTER_CORES if dask else self.cores  # tasks that may run at once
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
    ) -> Iterator[Any]:
        """Yield `function(shared, task)` in task order. `threads` says that it frees the GIL.

        A checkpoint is found by `name` and the task's key, which is its position unless given.
        """
        keys = range(len(tasks)) if keys is None else keys
        saved = Checkpoints(self._checkpoints, name, self.cores)
        work = _Work(function, shared, [tasks[i] for i, key in enumerate(keys) if key not in saved])
        with closing(self._run(work, threads)) as results, closing(_Bar(name, len(tasks))) as bar:
            for done, key in enumerate(keys, 1):
                if key in saved:
                    result = saved.take(key)
                else:
                    result, seconds = next(results)
                    saved.offer(key, result, seconds)
                bar.show(done)
                yield result

    def _run(self, work: _Work, threads: bool) -> Results:
        if self._dask:
            yield from self._on_cluster(work)
        elif self.cores == 1 or len(work) == 1:
            with library_threads(self.cores, "blas"):
                yield from (work.run(position, self.cores) for position in range(len(work)))
        else:
            backend = ThreadingBackend(nesting_level=0)
            backend.configure(n_jobs=self.cores)
            with library_threads(1, "blas"), ExitStack() as stack:
                stack.callback(backend.terminate)
                yield from (_in_threads if threads else _as_needed)(work, backend, self.cores)

    @cached_property
    def _cluster(self) -> Any:
        from runner.parallel.cluster import connect

        return self._resources.enter_context(connect(self._address, self.cores))

    def _on_cluster(self, work: _Work) -> Results:
        with self._cluster.holding(work.packed()) as parcel:
            with parallel_config(self._cluster.backend()):
                results = _dispatch(parcel, range(len(work)), n_jobs=-1)
            yield from _drain(results)


def _in_threads(work: _Work, backend: ThreadingBackend, cores: int) -> Results:
    """On the back end itself: `Parallel` polls every 10 ms, and runs ahead of its reader."""
    running: deque[Any] = deque()
    for position in range(len(work)):
        running.append(_submit(backend, work, position))
        if len(running) > 3 * cores:
            yield _result(backend, running.popleft())
    while running:
        yield _result(backend, running.popleft())


def _submit(backend: ThreadingBackend, work: _Work, position: int) -> Any:
    return backend.submit(lambda: work.run(position))


def _result(backend: ThreadingBackend, task: Any) -> Timed:
    return backend.retrieve_result_callback(task.get())


def _as_needed(work: _Work, backend: ThreadingBackend, cores: int) -> Results:
    """One task at a time, until their pace shows that worker processes will repay their start.

    The task runs in a thread so that, however long it is, the others need not wait for it.
    """
    idle_pool = any(p.name.startswith("Loky") for p in multiprocessing.active_children())
    cost = IDLE_POOL_SECONDS if idle_pool else NEW_POOL_SECONDS
    start = time.perf_counter()
    for position in range(len(work)):
        task, rest = _submit(backend, work, position), range(position + 1, len(work))
        if rest:
            break_even = cost * (position + 1) / (len(rest) * (1 - 1 / cores))
            patience = start + max(break_even, cost / 8) - time.perf_counter()
            task.wait(max(patience, 0))
            if not task.ready():
                results = _in_processes(work, rest, cores)
                yield from _drain(results, partial(_result, backend, task))
                return
        yield _result(backend, task)


def _in_processes(work: _Work, positions: range, cores: int) -> Results:
    with parallel_config("loky", inner_max_num_threads=1):
        return _dispatch(work.packed(), positions, n_jobs=cores)


def _dispatch(parcel: Any, positions: range, n_jobs: int) -> Results:
    key = uuid.uuid4().hex
    calls = (delayed(_run_packed)(key, parcel, position) for position in positions)
    return Parallel(n_jobs, return_as="generator")(calls)


def _drain(results: Results, first: Callable[[], Timed] | None = None) -> Results:
    try:
        if first:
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
    # Left to itself, joblib would send each tree of a forest back to the cluster as a task.
    with library_threads(1, "blas"), parallel_config("sequential"):
        return work.run(position)


class _Bar:
    """A progress bar that costs nothing, not even its import, until the work proves long."""

    def __init__(self, name: str, total: int) -> None:
        self._name, self._total = name, total
        self._due = time.perf_counter() + QUIET_SECONDS
        self._bar: Any = None

    def show(self, done: int) -> None:
        if self._bar is not None:
            self._bar.update()
        elif done < self._total and time.perf_counter() > self._due:
            from tqdm import tqdm

            # A terminal or a notebook can redraw a line; a log file cannot.
            hidden = False if "ipykernel" in sys.modules else None
            label = self._name.partition("-")[0]
            self._bar = tqdm(
                desc=label, total=self._total, initial=done, leave=False, disable=hidden
            )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
