"""Support vector machines: one kernel matrix per fold, and no fit for a C that cannot matter."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from runner.engines import refit
from runner.engines.per_fold import Fold, predict_by_fold, sharing_groups
from runner.engines.predictions import Predictions
from runner.engines.problem import Problem
from runner.learners import fitting
from runner.learners.estimators import Params, is_a
from runner.learners.traits import SUPPORT_VECTOR_MACHINES
from runner.parallel.workers import Workers

NAME = "svm"
METHOD = "one kernel matrix per fold for all values of C"
# libsvm rounds the kernel to single precision. Where one entry of millions rounds the other way,
# the solver takes another path, and stops at another point within its `tol`.
AGREES_WITH_ESTIMATOR = False

MAX_KERNEL_BYTES = 2**30  # of one fold
MAX_TOTAL_BYTES = 4 * 2**30  # of the folds that are fitted at once

_OUTSIDE_THE_KERNEL = ("C", "nu", "epsilon", "class_weight", "tol", "max_iter", "shrinking")
_BLOCK_BYTES = 2**19  # of rows that go through all steps while they are in the cache

# Squared distances come from products, and lose as many digits as gamma x squared length has.
_MAX_CANCELLATION = 1e4

# C bounds the dual coefficients, so a larger C changes nothing once none comes near it. On its way
# the solver may pass their final values: of 250 random problems, 4 did by 5%, and none by 30%.
_SLACK = 1.3

# libsvm computes only the kernel rows of its support vectors, which a trial fit on a sample counts.
# These were set by timing both ways on 150 to 4,000 rows of 4 to 256 columns.
_COLUMNS_PER_EXP = 64  # a kernel entry's products take as long as the rest of it at this width
_MIN_SAVING = 1.0  # in whole matrices of no width, over all the candidates
_MIN_SAVING_TO_TRY = 2.5  # the same, if every row were a support vector
_SAMPLE_STEP, _MIN_SAMPLE = 8, 100
_MIN_ROWS_TO_SAMPLE = 400  # below it the matrix takes no longer than the trial fit


def supports(problem: Problem) -> bool:
    learner = problem.learner
    return (
        is_a(learner.estimator, *SUPPORT_VECTOR_MACHINES, exactly=True)
        # Calibration fits on inner folds, and gamma="scale" gives each a kernel of its own.
        and not learner.calibrates
        and all(map(_has_plain_kernel, learner.settings))
        and _kernel_bytes(problem) <= MAX_KERNEL_BYTES
    )


def predict(problem: Problem, workers: Workers) -> Predictions:
    if _kernel_bytes(problem) * min(workers.cores, len(problem.plan.splits)) > MAX_TOTAL_BYTES:
        return refit.predict(problem, workers)
    learner = problem.learner
    precomputed = tuple(params | {"kernel": "precomputed"} for params in learner.grid)
    fit_group = _Fits(
        refit.Fits.of(learner), refit.Fits.of(replace(learner, grid=precomputed)), learner.settings
    )
    groups = sharing_groups(learner, _OUTSIDE_THE_KERNEL, order=fit_group.cost)
    # With more cores than matrices, as on a single validation set, several compute the same one.
    copies = max(1, workers.cores // (len(groups) * len(problem.plan.splits)))
    groups = [group[n::copies] for group in groups for n in range(min(copies, len(group)))]
    with workers.scope(f"copies{copies}"):
        threads = refit.runs_in_threads(problem)
        return predict_by_fold(problem, workers, fit_group, groups, METHOD, threads)


def _has_plain_kernel(settings: Params) -> bool:
    return isinstance(settings["kernel"], str) and settings.get("probability") is not True


def _kernel_bytes(problem: Problem) -> int:
    return 8 * int(problem.plan.splits.train_sizes.max()) * len(problem.plan.train)


@dataclass(frozen=True, eq=False)
class _Fits:
    plain: refit.Fits
    precomputed: refit.Fits
    settings: list[Params]

    def __call__(self, fold: Fold, numbers: Sequence[int]) -> Iterator[fitting.Predicted]:
        kernel = self._repays(fold, numbers) and _Kernel.of(self.settings[numbers[0]], fold.train)
        if not (kernel and kernel.is_exact(fold)):
            yield from self._along_c(self.plain, fold, numbers)
            return
        if fold.classes is not None:  # libsvm takes the rows class by class, and is quicker so
            order = np.argsort(fold.rows.y, kind="stable")
            fold = fold._replace(train=fold.train[order], rows=fold.rows.take(order))
        train, queries = (kernel.between(rows, fold.train) for rows in (fold.train, fold.queries))
        fold = fold._replace(train=train, queries=queries)
        with config_context(assume_finite=True):  # `between` has looked
            yield from self._along_c(self.precomputed, fold, numbers)

    def cost(self, number: int) -> float:
        return self.settings[number].get("C", 0)

    def _along_c(
        self, fits: refit.Fits, fold: Fold, numbers: Sequence[int]
    ) -> Iterator[fitting.Predicted]:
        """`numbers` are in the order of rising C."""
        settled: dict[str, fitting.Predicted] = {}
        for number in numbers:
            others = repr(self.settings[number] | {"C": None})
            if (predicted := settled.get(others)) is None:
                model = fits.fitted(fold, number)
                predicted = fits.predicted(fold, model)
                if _is_unbounded(getattr(model, "regressor_", model)):
                    settled[others] = predicted
            yield predicted

    def _repays(self, fold: Fold, numbers: Sequence[int]) -> bool:
        rows = len(fold.rows)
        saving = len(numbers) * (1 + fold.train.size / rows / _COLUMNS_PER_EXP)
        if saving < _MIN_SAVING_TO_TRY:
            return False
        sample = np.linspace(0, rows - 1, max(rows // _SAMPLE_STEP, _MIN_SAMPLE), dtype=int)
        y = fold.rows.y[sample]
        if rows < _MIN_ROWS_TO_SAMPLE or not np.ptp(y):
            return True
        trial = deepcopy(self.plain.candidates[numbers[len(numbers) // 2]])
        try:
            trial.fit(fold.train[sample], y if fold.classes is None else fold.classes[y])
        except ValueError:  # the sample lacks a class that has a weight, say
            return True
        vectors = len(getattr(trial, "regressor_", trial).support_)
        return saving * vectors / len(sample) >= _MIN_SAVING


def _is_unbounded(svm: Any) -> bool:
    if "nu" in svm.get_params():  # there C also fixes the coefficients' sum
        return False
    weight = svm.class_weight_.min() if is_classifier(svm) else 1
    largest = abs(svm.dual_coef_).max() if len(svm.support_) else 0
    return _SLACK * largest < svm.C * weight


@dataclass(frozen=True)
class _Kernel:
    name: str
    gamma: float
    coef0: float
    degree: int

    @classmethod
    def of(cls, settings: Params, train: Any) -> "_Kernel":
        gamma, columns = settings["gamma"], train.shape[1]
        if gamma == "scale":
            is_sparse = sparse.issparse(train)
            spread = train.multiply(train).mean() - train.mean() ** 2 if is_sparse else train.var()
            gamma = 1 / (columns * spread) if spread else 1.0
        gamma = 1 / columns if gamma == "auto" else gamma
        return cls(settings["kernel"], gamma, settings["coef0"], settings["degree"])

    def is_exact(self, fold: Fold) -> bool:
        longest = max(row_norms(rows, squared=True).max() for rows in (fold.train, fold.queries))
        return math.isfinite(longest) and (
            self.name != "rbf" or self.gamma * longest <= _MAX_CANCELLATION
        )

    def between(self, rows: Any, train: Any) -> np.ndarray:
        """In place, since the matrix is what takes the memory."""
        matrix = np.ascontiguousarray(safe_sparse_dot(rows, train.T, dense_output=True))
        if self.name == "linear":
            return matrix
        # A row's distance from itself is then exactly 0, as it is in libsvm.
        lengths = matrix.diagonal().copy() if rows is train else row_norms(rows, squared=True)
        train_lengths = lengths if rows is train else row_norms(train, squared=True)
        step = max(1, _BLOCK_BYTES // matrix[0].nbytes)
        for start in range(0, len(matrix), step):
            block = matrix[start : start + step]
            if self.name == "rbf":
                block *= -2
                block += lengths[start : start + step, None] + train_lengths
                block *= -self.gamma
                np.exp(block, out=block)
            else:
                block *= self.gamma
                block += self.coef0
                block[:] = self._power(block) if self.name == "poly" else np.tanh(block)
        return matrix

    def _power(self, base: np.ndarray) -> np.ndarray:
        """By products: `np.power` takes twenty times as long."""
        return fitting.finite(math.prod([base] * self.degree, start=np.ones_like(base)))
