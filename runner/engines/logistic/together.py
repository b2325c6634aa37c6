"""Many folds on one copy of the table, so that each pass over it serves them all."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from runner.engines import moments
from runner.engines.answers import Answer, from_logits
from runner.engines.encoded import MIN_CELLS, Encoded, Parts, encode, weighted_sums
from runner.engines.logistic.curvature import MIN_MEMORY
from runner.engines.logistic.folds import Folds
from runner.engines.logistic.loss import Map, Rows
from runner.engines.logistic.path import Path, fit, logits, outputs_for
from runner.engines.problem import Problem
from runner.engines.queries import Queries
from runner.parallel.cores import library_threads
from runner.parallel.workers import Workers
from runner.splits.plan import Splits

_MAX_FOLDS = 16  # in one task; by then a pass costs in proportion to its folds
_BLOCK_CELLS, _BLOCK_LOGITS, _MIN_BLOCK_ROWS = 2**20, 2**17, 256  # a block stays in the cache


@dataclass(frozen=True, eq=False)
class _Shared:
    table: Encoded
    rows: Rows
    splits: Splits
    paths: list[Path]
    threads: int  # for each task
    medians: np.ndarray
    scales: np.ndarray | None  # None for standard deviations


def predict(problem: Problem, paths: list[Path], workers: Workers) -> Iterator[Answer]:
    dataset, splits, table = problem.dataset, problem.plan.splits, encode(problem)
    assert dataset.classes is not None
    medians, scales = table.fit_steps(problem, np.arange(len(splits)), workers)
    tasks, blocks = _cut(table, len(splits), outputs_for(len(dataset.classes)))
    dtype, queries = np.result_type(*(path.dtype for path in paths)), Queries.of(problem.plan)
    with _threads(workers.cores * (len(blocks) > 1)) as each:
        parts = list(zip(blocks, each(partial(table.take, dtype=dtype), blocks), strict=True))
    rows = Rows(parts, dataset.y[problem.plan.train], len(dataset.classes))
    local = workers.width == workers.cores and len(blocks) > 1  # a cluster's task has one core
    threads = workers.cores // len(tasks) if local else 1

    def answer(fitted: np.ndarray, run: slice) -> Answer:
        return from_logits(run, logits(fitted, table.take(queries.rows[run])), problem.class_scores)

    shared = _Shared(table, rows, splits, paths, threads, medians, scales)
    fits = [len(task) * len(problem.learner) for task in tasks]
    solved = workers.map(_fit_splits, shared, tasks, name="solving", threads=True, fits=fits)
    for task, fitted in zip(tasks, solved, strict=True):
        with _threads(threads) as each:
            for split, own in zip(task, fitted, strict=True):
                yield from each(partial(answer, own), queries.runs(split, table.block_rows))


def _cut(table: Encoded, splits: int, outputs: int) -> tuple[list[np.ndarray], list[slice]]:
    """Tasks of splits, and blocks of rows. Neither depends on the cores, and so no result does."""
    room = max(MIN_CELLS / table.width, len(table)) // (2 * MIN_MEMORY * outputs)
    tasks = np.array_split(np.arange(splits), math.ceil(splits / np.clip(room, 1, _MAX_FOLDS)))
    size = min(_BLOCK_CELLS // table.width, _BLOCK_LOGITS // (len(tasks[0]) * outputs))
    count = math.ceil(len(table) / max(size, _MIN_BLOCK_ROWS))
    count += count % 2 if count > 1 else 0  # so that two threads finish together
    ends = np.linspace(0, len(table), count + 1).astype(int)
    return tasks, list(map(slice, ends[:-1], ends[1:]))


@contextmanager
def _threads(count: int) -> Iterator[Map]:
    """A `map` for blocks of rows. BLAS gains little by threads of its own on such thin products."""
    with library_threads(1, "blas"), ThreadPoolExecutor(max(count, 1)) as pool:
        yield pool.map if count > 1 else map


def _fit_splits(shared: _Shared, splits: np.ndarray) -> np.ndarray:
    trains = np.zeros((len(splits), len(shared.table)), bool)
    for mask, split in zip(trains, splits, strict=True):
        mask[shared.splits.train(split)] = True
    with _threads(shared.threads) as each:
        folds = _folds(shared, splits, trains, each)
        by_path = [fit(path, shared.rows, trains, folds, each) for path in shared.paths]
    order = np.argsort(np.concatenate([path.numbers for path in shared.paths]))
    return np.concatenate(by_path, axis=1)[:, order]


@np.errstate(all="ignore")  # a sum that has overflowed is made again
def _folds(shared: _Shared, splits: np.ndarray, trains: np.ndarray, each: Map) -> Folds:
    """With each fold's means and variances, from one pass over the table."""
    table, medians, numbers = shared.table, shared.medians[splits], shared.table.number_columns

    @np.errstate(all="ignore")
    def sums_of(block: tuple[slice, Parts]) -> np.ndarray:
        rows, parts = block
        masks = trains[:, rows].astype(parts[0].dtype)
        return np.hstack([weighted_sums(masks, parts), masks @ parts[0][:, numbers] ** 2])

    total = sum(each(sums_of, shared.rows.blocks), np.zeros(1))
    sums, squares = np.hsplit(total / total[:, :1], [table.width])
    squares[:, table.incomplete] += sums[:, table.missing_columns] * table.fills(medians) ** 2
    shares = table.to_model(sums, medians)
    means = shares[:, numbers]
    variances = squares - means**2
    sure = variances > moments.MIN_SHARE_LEFT * squares
    for fold in np.flatnonzero(~sure.all(axis=1)):
        columns, filling = np.flatnonzero(~sure[fold]), np.zeros(len(table.origin))
        filling[table.incomplete] = medians[fold]
        values = table.numbers[np.ix_(trains[fold], columns)]
        values = np.where(np.isnan(values), filling[columns], values)
        means[fold, columns] = values.mean(axis=0) - table.origin[columns]
        variances[fold, columns] = values.var(axis=0)

    fitted = moments.Moments(total[:, :1], means + table.origin, variances)
    scales = fitted.standard_scales() if shared.scales is None else shared.scales[splits]
    varies, padding = ~fitted.are_constant(), ((0, 0), (1, table.levels))

    def in_model(of_numbers: np.ndarray, others: float) -> np.ndarray:
        return np.pad(of_numbers, padding, constant_values=others)[:, None]

    free, levels = in_model(varies, True), shares[:, None, numbers.stop :]
    free[:, :, numbers.stop :] = (levels > 0) & (levels < 1)
    variances = in_model(np.where(varies, variances, np.nan), np.nan)
    return Folds(in_model(means, 0), in_model(scales, 1), free, medians, table, variances)
