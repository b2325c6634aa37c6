"""A rough time for any engine's work, from how long it takes on growing samples of the rows."""

import math
import sys
import time
import warnings
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from runner.engines.problem import Engine, Problem
from runner.messages import InputError, JobError
from runner.parallel.cores import library_threads
from runner.parallel.workers import Workers
from runner.splits.plan import Plan, Splits

FIRST_ROWS = 300
GROWTH = 3
TASKS_TIMED = 3  # of each sample at the least, unless they are very slow
MAX_POWER = 2.0  # a fit's time is taken to grow no faster than the square of its rows
_WIDTH = 200  # so many folds are cut into small tasks


class Timing(NamedTuple):
    seconds: float  # on the given cores
    rows: int  # of the largest sample that was timed


class _Trial(NamedTuple):
    rows: int
    splits: int
    seconds: float  # for all of the work on this sample, on one core
    tasks: list[float]  # the seconds of those that were run


class _CutShortError(Exception):
    """Its argument is the seconds that the remaining tasks would take."""


class _Stopwatch(Workers):
    """Takes an engine's fits in a scattered order, and gives up once it knows their pace."""

    def __init__(self, patience: float) -> None:
        super().__init__(1)
        self.width, self._patience = _WIDTH, patience
        self.tasks: list[float] = []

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
        if fits is None:  # a step whose results the next step needs
            return (function(shared, task) for task in tasks)
        results, done, start = dict[int, Any](), 0, time.perf_counter()
        for position in _spread(len(tasks)):
            spent = time.perf_counter() - start
            enough = len(results) >= TASKS_TIMED or spent > 10 * self._patience
            if results and enough and spent > self._patience:
                raise _CutShortError(spent * (sum(fits) - done) / done)
            results[position] = function(shared, tasks[position])
            self.tasks.append(time.perf_counter() - start - spent)
            done += fits[position]
        return (results[position] for position in range(len(tasks)))


def _spread(count: int) -> list[int]:
    """Every position, in an order of which any beginning covers them evenly."""
    golden = (0.5 + np.arange(count) * (math.sqrt(5) - 1) / 2) % 1
    return list(dict.fromkeys([*(golden * count).astype(int).tolist(), *range(count)]))


def rough_time(engine: Engine, problem: Problem, cores: int, budget: float) -> Timing | None:
    """Spends about `budget` seconds, and two small fits at the least. None if those fail."""
    total, trials = len(problem.plan.train), list[_Trial]()
    rows, deadline = min(FIRST_ROWS, total), None
    while True:
        sample, start = replace(problem, plan=_thinned(problem.plan, rows)), time.perf_counter()
        # A sample may lack a class or a neighbour. A fault of the job's own shows when it runs.
        with suppress(InputError, JobError, ValueError):
            modules = len(sys.modules)
            trial = _trial(engine, sample, patience=budget / 10)
            leapt = trials and trial.seconds > trials[-1].seconds * GROWTH**MAX_POWER
            if leapt or len(sys.modules) != modules:  # it may have loaded or compiled code
                start = time.perf_counter()
                trial = _trial(engine, sample, patience=budget / 10)
            trials.append(trial)
        now = time.perf_counter()
        deadline = deadline or start + budget
        if rows == total or (len(trials) != 1 and now + GROWTH * (now - start) > deadline):
            break
        rows = min(GROWTH * rows, total)
    if not trials:
        return None
    fits = len(problem.plan.splits) * len(problem.learner)
    return Timing(float(_extrapolated(trials, total)) / min(cores, fits), trials[-1].rows)


def _trial(engine: Engine, problem: Problem, patience: float) -> _Trial:
    stopwatch, start, rest = _Stopwatch(patience), time.perf_counter(), 0.0
    try:
        with library_threads(1, ["blas", "openmp"]), warnings.catch_warnings(action="ignore"):
            engine.predict(problem, stopwatch)
    except _CutShortError as cut:
        [rest] = cut.args
    seconds = time.perf_counter() - start + rest
    return _Trial(len(problem.plan.train), len(problem.plan.splits), seconds, stopwatch.tasks)


def _extrapolated(trials: Sequence[_Trial], rows: int) -> float:
    last = trials[-1]
    if last.rows == rows or len(trials) == 1:
        return last.seconds * rows / last.rows
    before = trials[-2]
    both = list(zip(before.tasks, last.tasks, strict=False))
    if both and before.splits == last.splits:  # tasks differ, so each is compared with itself
        earlier, later = np.sum(both, axis=0)
        before = before._replace(seconds=last.seconds * earlier / later)
    growth = math.log(last.rows / before.rows)
    power = math.log(last.seconds / before.seconds) / growth
    if power < 1:  # fixed costs still show, so only the rest grows with the rows
        per_row = max(last.seconds - before.seconds, 0) / (last.rows - before.rows)
        return last.seconds + per_row * (rows - last.rows)
    # Under leave-one-out, the number of splits grows too.
    power = min(power, MAX_POWER + math.log(last.splits / before.splits) / growth)
    return last.seconds * (rows / last.rows) ** power


def _thinned(plan: Plan, rows: int) -> Plan:
    """On a sample of its training rows, with the splits that still hold out some of them."""
    kept = np.sort(np.random.default_rng(0).permutation(len(plan.train))[:rows])
    folds, spans = plan.splits.folds[:, kept], plan.splits.spans
    left, numbers = np.unique(folds[folds >= 0], return_inverse=True)
    folds[folds >= 0] = numbers
    splits = Splits(folds, None if spans is None else np.searchsorted(kept, spans[left]))
    main = range(int(np.searchsorted(left, len(plan.main))))
    whole = rows == len(plan.train)
    return replace(
        plan, train=plan.train[kept], splits=splits, main=main, outer=(), scores_training=whole
    )
