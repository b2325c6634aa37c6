"""Gives each candidate to the first engine that supports it, and joins what they predict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from runner.data.dataset import Dataset
from runner.engines import refit, rounds, svm, tree
from runner.engines.knn import engine as knn
from runner.engines.logistic import engine as logistic
from runner.engines.naive_bayes import engine as naive_bayes
from runner.engines.predictions import Predictions, join
from runner.engines.problem import Engine, Problem
from runner.engines.ridge import engine as ridge
from runner.engines.timing import Timing, rough_time
from runner.learners.grid import Grid
from runner.learners.pipelines import equivalents
from runner.parallel.progress import Stage
from runner.parallel.workers import Workers
from runner.splits.plan import Plan

ENGINES: tuple[Engine, ...] = (knn, ridge, logistic, naive_bayes, rounds, tree, svm, refit)
REFIT_ONLY: tuple[Engine, ...] = (refit,)

# To time a model takes a second or so, which only a job of so many rows or seconds repays.
TIMED_FROM_ROWS = 5000
TIMED_FROM_SECONDS = 20
TIMING_SECONDS = 0.5  # for each model of a running job


class Assignment(NamedTuple):
    engine: Engine
    problem: Problem
    candidates: np.ndarray  # the numbers that the problem's candidates have in the whole grid


def assign(
    dataset: Dataset, plan: Plan, grid: Grid, class_scores: bool, engines: Sequence[Engine]
) -> list[Assignment]:
    """The last of `engines` takes whatever the others do not support."""
    starts = np.searchsorted(grid.models, range(len(grid.learners)))
    return [
        part._replace(candidates=part.candidates + start)
        for start, learner in zip(starts, grid.learners, strict=True)
        for part in _assign(Problem(dataset, plan, learner, class_scores), engines)
    ]


def _assign(problem: Problem, engines: Sequence[Engine]) -> Iterator[Assignment]:
    *special, general = engines
    left = np.ones(len(problem.learner), bool)
    for numbers, learner in equivalents(problem.learner, problem.dataset) if special else ():
        part = replace(problem, learner=learner)
        if engine := next((engine for engine in special if engine.supports(part)), None):
            left[numbers] = False
            yield Assignment(engine, part, np.array(numbers))
    if len(rest := np.flatnonzero(left)):
        yield Assignment(
            general, replace(problem, learner=problem.learner.only(rest.tolist())), rest
        )


def predict(assignments: Sequence[Assignment], workers: Workers) -> Predictions:
    """Every candidate's prediction for every held-out row."""
    found = []
    stages = _stages(assignments, workers)
    for engine, problem, candidates in assignments:
        workers.progress.stage = next(stages)
        with workers.scope(f"{engine.NAME}{candidates[0]}"):
            found.append(engine.predict(problem, workers))
    workers.progress.stage = Stage()
    joined = join(found, [part.candidates for part in assignments])
    return replace(joined, engine=describe(assignments, [each.engine for each in found]))


def timings(assignments: Sequence[Assignment], cores: int, budget: float) -> list[Timing] | None:
    """A rough time for each, found in about `budget` seconds each. None if one has none."""
    found = [rough_time(engine, problem, cores, budget) for engine, problem, _ in assignments]
    return [timing for timing in found if timing] if all(found) else None


def _stages(assignments: Sequence[Assignment], workers: Workers) -> Iterator[Stage]:
    """Before each starts, and so while no fit is running: what is to follow it."""
    progress, later, timed = workers.progress, None, False
    names = [part.problem.learner.name for part in assignments]
    for place, name in enumerate(names):
        rest, rows = assignments[place + 1 :], len(assignments[place].problem.plan.train)
        long = rows >= TIMED_FROM_ROWS or progress.seconds >= TIMED_FROM_SECONDS
        if progress.shown and long and not timed:
            later, timed = timings(rest, workers.cores, TIMING_SECONDS), True
        seconds = sum(each.seconds for each in later[-len(rest) :]) if later and rest else None
        yield Stage(name, len(set(names[place + 1 :])), seconds)


def describe(assignments: Sequence[Assignment], methods: Sequence[str]) -> str:
    """`Predictions.engine` for a job, from that of each assignment."""
    names = [part.problem.learner.name for part in assignments]
    by_method: dict[str, dict[str, None]] = {}
    for name, method in zip(names, methods, strict=True):
        by_method.setdefault(method, {})[name] = None
    if len(set(names)) == 1 or len(by_method) == 1:
        return "; ".join(by_method)
    return "; ".join(f"{', '.join(models)}: {method}" for method, models in by_method.items())
