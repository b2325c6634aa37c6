"""One table that stands for every fold's matrix.

A fold fills missing numbers with its medians, scales them, and one-hot codes the categories that
it has seen. All of that is linear in these columns: a constant, the numbers with 0 where one is
missing, an indicator of where, and every category's indicator. So sums and products of the table
serve all folds, and only small matrices and coefficients are translated for each.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from runner.data.dataset import Dataset
from runner.data.limits import MAX_CATEGORIES
from runner.engines import moments
from runner.engines.answers import in_tasks
from runner.engines.problem import Problem
from runner.learners.preprocess import Scaler
from runner.parallel.workers import Workers

Parts = tuple[Any, ...]  # a dense array, perhaps with a sparse one to its right

# On columns of 10 to 100 values, dense products were the quicker up to about this many.
_DENSE_LEVELS = 16
_BLOCK_CELLS = 2**18  # 2 MB: a block of rows stays in the cache
_MIN_BLOCK_ROWS = 512
MIN_CELLS = 4_000_000  # working memory is bounded by the table's size, or by this if it is more


@dataclass(frozen=True, eq=False)
class Encoded:
    """The plan's training rows.

    The *table's* columns are the constant, the numbers less `origin`, the indicators of missing
    numbers, and the categories. The *model's* columns are those without the third kind.
    """

    numbers: np.ndarray
    origin: np.ndarray
    incomplete: np.ndarray  # the columns of `numbers` with missing values
    codes: np.ndarray  # (rows, category columns): which of the one-hot columns is 1
    levels: int  # one-hot columns in all

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def width(self) -> int:
        return 1 + len(self.origin) + len(self.incomplete) + self.levels

    @property
    def number_columns(self) -> slice:
        """In the table and in the model."""
        return slice(1, 1 + len(self.origin))

    @property
    def missing_columns(self) -> slice:
        return slice(self.number_columns.stop, self.width - self.levels)

    @property
    def block_rows(self) -> int:
        """How many rows to `take` at a time."""
        return max(_MIN_BLOCK_ROWS, _BLOCK_CELLS // self.width)

    def batches(self, splits: np.ndarray, arrays: int) -> list[np.ndarray]:
        """The splits, in runs so short that so many (splits, columns) arrays fit in the table."""
        rows = max(len(self), MIN_CELLS // self.width)
        return np.array_split(splits, min(len(splits), math.ceil(arrays * len(splits) / rows)))

    def take(self, rows: np.ndarray | slice, dtype: Any = np.float64, dense: bool = False) -> Parts:
        """These rows of the table. Categories of many values are sparse, unless `dense`."""
        source = self.numbers[rows] if isinstance(rows, slice) else self.numbers.take(rows, axis=0)
        dense = dense or self.levels <= _DENSE_LEVELS * self.codes.shape[1]
        block = np.empty((len(source), self.width - self.levels * (not dense)), dtype)
        block[:, 0], block[:, self.number_columns.stop :] = 1, 0
        np.subtract(source, self.origin, out=block[:, self.number_columns])
        cells, width = block.ravel(), block.shape[1]
        if len(self.incomplete):
            order = self.incomplete.searchsorted(range(source.shape[1]))  # among the incomplete
            row, column = np.divmod(np.flatnonzero(np.isnan(source)), source.shape[1])
            cells[row * width + 1 + column] = 0
            cells[row * width + self.missing_columns.start + order[column]] = 1
        if not dense:
            return block, self.one_hot(rows, dtype)
        if self.levels:
            starts = np.arange(len(block)) * width + self.missing_columns.stop
            cells[starts[:, None] + self.codes[rows]] = 1
        return (block,)

    def one_hot(
        self, rows: np.ndarray | slice = slice(None), dtype: Any = float
    ) -> sparse.csr_array:
        codes = self.codes[rows]
        starts = np.arange(len(codes) + 1, dtype=np.int32) * codes.shape[1]
        entries = (np.ones(codes.size, dtype), codes.ravel(), starts)
        return sparse.csr_array(entries, (len(codes), self.levels))

    def fit_steps(
        self, problem: Problem, chosen: np.ndarray, workers: Workers, standard: bool = False
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """The medians (chosen splits, incomplete) and the scales (chosen splits, numbers).

        An engine's own sums give standard deviations, so those are None unless `standard`.
        """
        scaler = problem.learner.preprocessing.scaler
        scales = standard or scaler != "standard"
        folds = moments.bases(problem.plan.splits, chosen) if scales or len(self.incomplete) else []

        def by_columns(step: Scaler | None, columns: np.ndarray) -> np.ndarray:
            found, shared = np.empty((len(chosen), len(columns))), (step, self.numbers, folds)
            tasks = in_tasks(columns, len(self) * len(columns))
            name = f"{'scaling' if step else 'imputing'}-{chosen[0]}"
            fitted = workers.map(_fit_step, shared, tasks, name=name, threads=True)
            for task, values in zip(tasks, fitted, strict=True):
                found[:, np.searchsorted(columns, task)] = values
            return found

        medians = by_columns(None, self.incomplete)
        return medians, by_columns(scaler, np.arange(len(self.origin))) if scales else None

    def to_table(self, coefficients: np.ndarray, medians: np.ndarray) -> np.ndarray:
        """Coefficients on the model's columns (the last axis), as those on the table's."""
        if not len(self.incomplete):
            return coefficients
        on_missing = coefficients[..., 1 + self.incomplete] * self.fills(medians)
        numbers, categories = np.split(coefficients, [self.number_columns.stop], axis=-1)
        return np.concatenate([numbers, on_missing, categories], axis=-1)

    def to_model(self, sums: np.ndarray, medians: np.ndarray) -> np.ndarray:
        """Rows of the table, or sums of them, as they are once the missing numbers are filled."""
        if not len(self.incomplete):
            return sums
        filled = np.delete(sums, self.missing_columns, axis=-1)
        filled[..., 1 + self.incomplete] += sums[..., self.missing_columns] * self.fills(medians)
        return filled

    def gram_to_model(self, gram: np.ndarray, medians: np.ndarray) -> np.ndarray:
        return self.to_model(self.to_model(gram, medians).swapaxes(-1, -2), medians)

    def fills(self, medians: np.ndarray) -> np.ndarray:
        """The medians, measured from `origin`."""
        return medians - self.origin[self.incomplete]


def _fit_step(shared: tuple[Scaler | None, np.ndarray, list], columns: np.ndarray) -> np.ndarray:
    scaler, numbers, folds = shared
    values = np.array([numbers[:, column] for column in columns]).T  # quicker than one gather
    if scaler is None:
        return moments.fit_medians(values, folds)
    return moments.fit_scaler(values, folds, scaler)[1]


def can_encode(dataset: Dataset) -> bool:
    """Not with words or pooled categories, whose very columns depend on the fold."""
    return not dataset.has_text and all(len(each) <= MAX_CATEGORIES for each in dataset.levels)


def encode(problem: Problem) -> Encoded:
    dataset, rows = problem.dataset, problem.plan.train
    every_row = np.array_equal(rows, np.arange(len(dataset)))
    numbers = dataset.numbers if every_row else dataset.numbers.take(rows, axis=0)
    incomplete = np.flatnonzero(np.isnan(np.ones(len(numbers), numbers.dtype) @ numbers))
    starts = np.cumsum([0, *map(len, dataset.levels)], dtype=np.int32)
    codes = dataset.categories[rows] + starts[:-1]
    return Encoded(numbers, moments.typical(numbers), incomplete, codes, int(starts[-1]))


def gram(parts: Parts) -> np.ndarray:
    """X'X."""
    if len(parts) == 1:
        return parts[0].T @ parts[0]
    left, right = parts
    across = right.T @ left
    return np.block([[left.T @ left, across.T], [across, (right.T @ right).toarray()]])


def combine(coefficients: np.ndarray, parts: Parts) -> np.ndarray:
    """(models, rows), from (models, columns)."""
    width = parts[0].shape[1]
    result = coefficients[:, :width] @ parts[0].T
    for part in parts[1:]:
        result += (part @ coefficients[:, width:].T).T
    return result


def weighted_sums(weights: np.ndarray, parts: Parts) -> np.ndarray:
    """(models, columns), from (models, rows)."""
    return weights @ parts[0] if len(parts) == 1 else np.hstack([weights @ part for part in parts])
