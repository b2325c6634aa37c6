"""The logistic regression engine's entrance.

It finds the optimum, so it serves only candidates for which scikit-learn's solver would too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from runner.engines import moments, refit
from runner.engines.answers import collect, from_logits, has_defaults, values_of
from runner.engines.encoded import Parts, can_encode
from runner.engines.logistic import together
from runner.engines.logistic.folds import Folds
from runner.engines.logistic.loss import Rows
from runner.engines.logistic.path import Path, fit, logits
from runner.engines.per_fold import Fold, predict_by_fold, sharing_groups
from runner.engines.predictions import Predictions, join
from runner.engines.problem import Problem
from runner.learners import fitting
from runner.learners.learner import Learner
from runner.parallel.workers import Workers

NAME = "logistic"
# It meets the same `tol` on the same objective by other steps, and so stops elsewhere.
AGREES_WITH_ESTIMATOR = False
SHARES_FOLDS = True

_FREE = ("C", "tol", "max_iter", "solver", "class_weight", "random_state")
_SOLVERS = ("lbfgs", "newton-cg", "newton-cholesky")
_MAX_TOL = 1e-3  # a looser one is a way of stopping early
_MIN_ITERATIONS = 100  # so is a limit below this, scikit-learn's default
_AMPLE_ITERATIONS = 1000  # below it, a trial fit shows whether the limit is reached
_MIN_SPLITS_FOR_TRIAL = 3
# On columns larger than this in root mean square, L-BFGS often stops far from the optimum.
_MAX_MAGNITUDE = 30
_SAMPLED_ROWS = 2000


def supports(problem: Problem) -> bool:
    learner, splits = problem.learner, len(problem.plan.splits)
    trial_pays = splits >= _MIN_SPLITS_FOR_TRIAL
    return (
        problem.dataset.classes is not None
        and has_defaults(learner, "sklearn.linear_model.LogisticRegression", but=_FREE)
        and bool((values_of(learner, "C") > 0).all())
        and all(
            settings["solver"] in _SOLVERS
            and settings["max_iter"] >= (_MIN_ITERATIONS if trial_pays else _AMPLE_ITERATIONS)
            and 0 < settings["tol"] <= _MAX_TOL
            and settings["class_weight"] in (None, "balanced")
            for settings in learner.settings
        )
        and _is_well_scaled(problem)
    )


def _is_well_scaled(problem: Problem) -> bool:
    scaler, train = problem.learner.preprocessing.scaler, problem.plan.train
    if scaler in ("standard", "minmax"):
        return True
    numbers = problem.dataset.numbers[train[:: len(train) // _SAMPLED_ROWS + 1]]
    whole = moments.Base(np.array([0]), slice(None), sparse.csr_array((1, len(numbers))))
    centres, scales = moments.fit_scaler(numbers, [whole], scaler)
    squares = np.nan_to_num((numbers - centres) / scales) ** 2
    return bool((squares.mean(axis=0) <= _MAX_MAGNITUDE**2).all())


def predict(problem: Problem, workers: Workers) -> Predictions:
    learner = problem.learner
    stopped = [n for group in _groups(learner) for n in _stopped_early(problem, group, workers)]
    if not stopped:
        return _solve(problem, workers)
    solved = [number for number in range(len(learner)) if number not in stopped]
    with workers.scope("stopped"):
        found = [refit.predict(replace(problem, learner=learner.only(stopped)), workers)]
    if solved:
        found.append(_solve(replace(problem, learner=learner.only(solved)), workers))
    return join(found, [np.array(stopped), np.array(solved)][: len(found)])


def _groups(learner: Learner) -> list[list[int]]:
    return sharing_groups(learner, ["C"], order=values_of(learner, "C").__getitem__)


def _stopped_early(problem: Problem, group: list[int], workers: Workers) -> list[int]:
    """Those that warn on the largest fold. The weakest penalty takes the most iterations."""
    learner, plan, rest = problem.learner, problem.plan, list(group)
    if learner.settings[group[0]]["max_iter"] >= _AMPLE_ITERATIONS:
        return []
    one_fold = replace(plan.only([int(plan.splits.train_sizes.argmax())]), scores_training=False)
    while rest:
        trial = Problem(problem.dataset, one_fold, learner.only(rest[-1:]))
        with workers.scope(f"trial{rest[-1]}"):
            if not refit.predict(trial, workers).notices:
                break
        rest.pop()
    return sorted(group[len(rest) :])


def _solve(problem: Problem, workers: Workers) -> Predictions:
    learner, groups = problem.learner, _groups(problem.learner)
    if not can_encode(problem.dataset):
        method = "one warm-started path per fold"
        return predict_by_fold(problem, workers, partial(_fit_fold, learner), groups, method, True)
    answers = together.predict(problem, [Path.of(learner, group) for group in groups], workers)
    return collect(problem, workers, answers, "one warm-started path for all folds")


def _fit_fold(learner: Learner, fold: Fold, numbers: Sequence[int]) -> Iterator[fitting.Predicted]:
    assert fold.classes is not None
    path, shape = Path.of(learner, numbers), (1, 1, 1 + fold.train.shape[1])
    blocks = [(slice(None), _with_constant(fold.train, path.dtype))]
    rows, trains = Rows(blocks, fold.rows.y, len(fold.classes)), np.ones((1, len(fold.rows)), bool)
    plain = Folds(np.zeros(shape), np.ones(shape), np.ones(shape, bool), medians=np.empty((1, 0)))
    found = logits(fit(path, rows, trains, plain)[0], _with_constant(fold.queries, np.float64))
    _, values, scores, solved = from_logits(slice(None), found, fold.class_scores)
    for place, number in enumerate(numbers):
        if solved[place]:
            yield fitting.Predicted(values[place], None if scores is None else scores[place].T)
        else:
            estimator = fitting.fit(learner.candidate(number), fold.train, fold.rows, fold.classes)
            yield fitting.predict(estimator, fold.queries, fold.classes, fold.class_scores)


def _with_constant(table: Any, dtype: type) -> Parts:
    ones = np.ones((table.shape[0], 1), dtype)
    if sparse.issparse(table):
        return ones, sparse.csr_array(table, dtype=dtype)
    return (np.hstack([ones, table], dtype=dtype),)
