"""The ridge engine's entrance.

A fold's Gram matrix is the whole table's less that of its held-out rows, and its scaler only
rescales that. So one pass over the table serves all folds of a round, and all penalties.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from runner.engines import moments
from runner.engines.answers import Answer, collect, has_defaults, in_tasks, values_of
from runner.engines.encoded import can_encode, combine, encode
from runner.engines.per_fold import Fold, predict_by_fold
from runner.engines.predictions import Predictions
from runner.engines.problem import Problem
from runner.engines.queries import Queries
from runner.engines.ridge.leave_one_out import LeftOut
from runner.engines.ridge.solve import solve
from runner.engines.ridge.sums import Data, Family, Sums, families
from runner.learners import fitting
from runner.learners.learner import Learner
from runner.parallel.cores import library_threads
from runner.parallel.workers import Workers
from runner.splits.plan import Splits

NAME = "ridge"
AGREES_WITH_ESTIMATOR = True  # its predictions are those of `Ridge`, to rounding
SHARES_FOLDS = True

_METHOD = "one Gram matrix for all folds"
_FREE = ("alpha", "solver", "copy_X", "max_iter", "tol", "random_state")
_DIRECT_SOLVERS = ("auto", "cholesky", "svd")  # the others stop at a tolerance
_NARROW = 64  # columns that cost next to nothing, however few the rows

Found = tuple[np.ndarray | slice, np.ndarray]  # places among the queries; (alphas, targets, places)


def supports(problem: Problem) -> bool:
    learner = problem.learner
    return (
        not problem.dataset.has_text  # on sparse tables, "auto" is an iterative solver
        and has_defaults(learner, "sklearn.linear_model.Ridge", but=_FREE)
        and all(settings["solver"] in _DIRECT_SOLVERS for settings in learner.settings)
        and bool((values_of(learner, "alpha") >= 0).all())
    )


def predict(problem: Problem, workers: Workers) -> Predictions:
    learner = problem.learner
    if not _shares_sums(problem):
        group, method = [range(len(learner))], "one Gram matrix per fold"
        return predict_by_fold(problem, workers, partial(_fit_fold, learner), group, method, True)
    found = _predict_targets(problem, problem.dataset.y[problem.plan.train, None], workers)
    answers = (Answer(at, y[:, 0], None, np.array(np.isfinite(y).all((1, 2)))) for at, y in found)
    return collect(problem, workers, answers, _METHOD)


def _shares_sums(problem: Problem) -> bool:
    """With more columns than rows, each fold's matrix of rows by rows is the smaller one."""
    dataset = problem.dataset
    columns = dataset.numbers.shape[1] + sum(map(len, dataset.levels))
    return can_encode(dataset) and columns <= max(_NARROW, problem.plan.splits.train_sizes.max())


def for_targets(
    problem: Problem, workers: Workers
) -> Callable[[np.ndarray], Iterator[Predictions]] | None:
    """A function from (count, training rows) other targets to the predictions for each."""
    return partial(_for_targets, problem) if _shares_sums(problem) else None


def _for_targets(problem: Problem, targets: np.ndarray) -> Iterator[Predictions]:
    queries, dataset = Queries.of(problem.plan), problem.dataset
    values = np.empty((len(targets), len(queries.rows), len(problem.learner)))
    for places, found in _predict_targets(problem, np.ascontiguousarray(targets.T), Workers(1)):
        values[:, places] = found.transpose(1, 2, 0)
    for target, own in zip(targets, values, strict=True):
        if np.isfinite(own).all():
            yield Predictions(own[: queries.offsets[-1]], _METHOD)
        else:
            relabelled = dataset.relabelled(problem.plan.train, target)
            yield predict(replace(problem, dataset=relabelled), Workers(1))


def _predict_targets(problem: Problem, targets: np.ndarray, workers: Workers) -> Iterator[Found]:
    """Predict for (training rows, targets) with the same Gram matrices. NaN where singular."""
    splits, table, queries = problem.plan.splits, encode(problem), Queries.of(problem.plan)
    data = Data(table, targets, moments.typical(targets))
    alphas = values_of(problem.learner, "alpha")
    for some in families(data, splits, workers):
        chosen = np.concatenate([family.splits for family in some])
        steps = table.fit_steps(problem, chosen, workers, bool(queries.are_single(chosen).any()))
        shared = _Shared(data, splits, queries, alphas, some, chosen, *steps)
        tasks = []
        for number, family in enumerate(some):
            cells = table.width * (table.width + np.diff(splits.offsets)[family.splits].sum())
            places = np.flatnonzero(np.isin(chosen, family.splits))
            # A task holds two Gram matrices and all may run at once: about two tables in all.
            tasks += [(number, task) for task in in_tasks(places, cells, 1.05 * data.room)]
        for found in workers.map(_solve, shared, tasks, name=f"fitting-{chosen[0]}", threads=True):
            yield from found


@dataclass(frozen=True, eq=False)
class _Shared:
    data: Data
    splits: Splits
    queries: Queries
    alphas: np.ndarray
    families: list[Family]
    chosen: np.ndarray  # their splits. A task names places in this and in the next two.
    medians: np.ndarray
    scales: np.ndarray | None  # None for standard deviations, which the sums give


def _solve(shared: _Shared, task: tuple[int, np.ndarray]) -> list[Found]:
    family, places, queries = shared.families[task[0]], task[1], shared.queries
    found: list[Found] = []
    single = queries.are_single(shared.chosen[places]) & (family.held is not None)
    # What overflows ends as NaN, and is left to refit. NumPy and SciPy each have a BLAS, and calls
    # that alternate between them are slower with threads than without.
    with np.errstate(all="ignore"), library_threads(1, "blas"):
        if single.any() and shared.scales is not None:
            pairs = queries.offsets[shared.chosen[places[single]]]
            steps = shared.medians[places[single]], shared.scales[places[single]]
            left_out = LeftOut(shared.data, family.total, shared.alphas, *steps)
            values = left_out.predict(queries.rows[pairs], *steps)
            single[single] = solved = np.isfinite(values).all(axis=(0, 1))
            found.append((pairs[solved], values[:, :, solved]))
        for place in places[~single]:
            found += _of_split(shared, family, place)
    return found


def _of_split(shared: _Shared, family: Family, place: int) -> Iterator[Found]:
    split, medians = shared.chosen[place], shared.medians[place]
    data, centred, means, y_means = _training_sums(shared, family, split, medians)
    table, count = data.table, shared.splits.train_sizes[split]
    numbers, scales = table.number_columns, np.ones(len(means))
    if shared.scales is None:
        variances = centred.gram.diagonal()[numbers] / count
        fitted = moments.Moments(count, means[numbers] + table.origin, variances)
        scales[numbers] = fitted.standard_scales()
    else:
        scales[numbers] = shared.scales[place]

    # The intercept is not penalised, and a column that is constant has no coefficient.
    factors = ((centred.gram.diagonal() > 0) / scales)[1:]
    matrix = centred.gram[1:, 1:]
    matrix *= factors
    matrix *= factors[:, None]
    unused = np.flatnonzero(factors == 0)
    matrix[unused, unused] = 1
    right = (centred.cross[:, 1:] * factors).T
    slopes = solve(matrix, right, shared.alphas).swapaxes(1, 2) * factors
    coefficients = np.dstack([data.origin + (y_means - slopes @ means[1:]), slopes])

    on_table = table.to_table(coefficients, medians).reshape(-1, table.width)
    for run in shared.queries.runs(split, table.block_rows):
        values = combine(on_table, table.take(shared.queries.rows[run]))
        yield run, values.reshape(*coefficients.shape[:2], -1)


def _training_sums(
    shared: _Shared, family: Family, split: int, medians: np.ndarray
) -> tuple[Data, Sums, np.ndarray, np.ndarray]:
    """The centred sums, and the columns' and targets' means from the `Data`'s origins."""
    data, sums = shared.data, family.total
    if family.held is not None:
        sums -= family.held.get(split) or data.sums(shared.splits.held_out(split))
    sums = data.filled(sums, medians)
    centred, numbers = sums.centred(), data.table.number_columns
    before = np.maximum(family.total.gram.diagonal()[numbers], sums.gram.diagonal()[numbers])
    left = np.r_[centred.gram.diagonal()[numbers], centred.squares]
    if (left < moments.MIN_SHARE_LEFT * np.r_[before, family.total.squares]).any():
        rows = shared.splits.train(split)
        data = data.centred_on(rows)
        sums = data.filled(data.sums(rows), medians)
        centred = sums.centred()
    return data, centred, sums.gram[0] / sums.count, sums.cross[:, 0] / sums.count


def _fit_fold(learner: Learner, fold: Fold, numbers: Sequence[int]) -> Iterator[fitting.Predicted]:
    alphas, means = values_of(learner, "alpha")[numbers], fold.train.mean(axis=0)
    x, queries, y_mean = fold.train - means, fold.queries - means, fold.rows.y.mean()
    y = (fold.rows.y - y_mean)[:, None]
    if x.shape[1] > len(x):
        values = solve(x @ x.T, y, alphas)[:, :, 0] @ x @ queries.T
    else:
        values = solve(x.T @ x, x.T @ y, alphas)[:, :, 0] @ queries.T
    for number, y_pred in zip(numbers, values + y_mean, strict=True):
        if np.isfinite(y_pred).all():
            yield fitting.Predicted(y_pred)
        else:
            estimator = fitting.fit(learner.candidate(number), fold.train.copy(), fold.rows, None)
            yield fitting.predict(estimator, fold.queries, None, False)
