"""Each fold's tables, made so that a fold repeats only the steps that learn from its rows.

Reading cells, one-hot coding and counting words treat each row by itself, so they are done once.
A fold then keeps the categories and words that its training rows have. The result equals that of
the whole preprocessor, fitted on those rows.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from sklearn.preprocessing import OneHotEncoder

from runner.data.dataset import Dataset
from runner.data.given import take_rows
from runner.learners.convert import to_frame
from runner.learners.inner import bind_inner_splits
from runner.learners.preprocess import Branch, Preprocessing, branches, category_typing
from runner.messages import InputError
from runner.splits.rows import Rows, source_table


@dataclass(frozen=True, eq=False)
class Block:
    """Some columns of the rows in hand. If they are sparse, they are counts."""

    table: Any
    steps: list[Any]  # unfitted

    def split(self, train: np.ndarray, others: np.ndarray, rows: Rows) -> tuple[Any, Any]:
        fitted, other = self.table[train], self.table[others]
        if sparse.issparse(fitted):
            seen = np.flatnonzero(fitted.getnnz(axis=0))
            if not len(seen):  # not a word in this fold, but a model needs a column
                return sparse.csr_matrix((len(train), 1)), sparse.csr_matrix((len(others), 1))
            fitted, other = fitted[:, seen], other[:, seen]
        for step in deepcopy(self.steps):
            bind_inner_splits(step, rows)
            fitted, other = step.fit_transform(fitted, rows.y), step.transform(other)
        return fitted, other


@dataclass(frozen=True, eq=False)
class Matrices:
    blocks: list[Block]
    dense: bool
    typing: Callable[[np.ndarray], Any] | None
    rows: Rows

    def split(self, train: np.ndarray, others: np.ndarray) -> tuple[Any, Any]:
        """The tables of the rows to fit on and of the rows to predict."""
        rows = self.rows.take(train)
        fitted, other = zip(*(b.split(train, others, rows) for b in self.blocks), strict=True)
        return self._joined(fitted), self._joined(other)

    def _joined(self, parts: tuple[Any, ...]) -> Any:
        if not self.dense:
            joined = sparse.hstack([sparse.csr_matrix(p) for p in parts], "csr", dtype=float)
            return joined.sorted_indices()
        arrays = [part.toarray() if sparse.issparse(part) else part for part in parts]
        matrix = arrays[0] if len(arrays) == 1 else np.hstack(arrays)
        return self.typing(matrix) if self.typing else matrix


@dataclass(frozen=True, eq=False)
class Unprocessed:
    table: Any

    def split(self, train: np.ndarray, others: np.ndarray) -> tuple[Any, Any]:
        return take_rows(self.table, train), take_rows(self.table, others)


FoldTables = Matrices | Unprocessed


def fold_tables(dataset: Dataset, rows: Rows, preprocessing: Preprocessing) -> FoldTables:
    """For splits that number `rows` from 0. Nothing of the Dataset's other rows is kept."""
    if preprocessing.form == "given":
        return Unprocessed(source_table(dataset, rows.positions))
    if preprocessing.form == "frame":
        return Unprocessed(to_frame(dataset)(dataset.features.take(rows.positions)))
    blocks = [_block(branch, rows.positions) for branch in branches(dataset, preprocessing)]
    return Matrices(blocks, not dataset.has_text, category_typing(dataset, preprocessing), rows)


def _block(branch: Branch, positions: np.ndarray) -> Block:
    cells, steps = branch.values[positions], dict(branch.steps)
    if "words" in steps:
        return Block(_count_words(branch, cells), [steps["weigh"]] if "weigh" in steps else [])
    if isinstance(encoder := steps.get("encode"), OneHotEncoder) and not encoder.max_categories:
        return Block(encoder.set_params(sparse_output=True).fit_transform(cells), [])
    if "impute" in steps and not np.isnan(cells).any():
        del steps["impute"]
    return Block(np.ascontiguousarray(cells, np.float64), list(steps.values()))


def _count_words(branch: Branch, texts: np.ndarray) -> sparse.csr_matrix:
    """What the branch's vectoriser gives, in a fraction of its time.

    No word spans a space, so each distinct run of other characters is analysed only once.
    """
    runs = pc.ascii_split_whitespace(pa.array(texts, pa.large_string()))
    distinct = runs.flatten().dictionary_encode()
    tokenize = dict(branch.steps)["words"].build_tokenizer()
    words = [tokenize(run.lower()) for run in distinct.dictionary.to_pylist()]
    codes, vocabulary = pd.factorize(pd.Series(chain.from_iterable(words), dtype="str"), sort=True)
    if not len(vocabulary):
        raise InputError(
            f"The text column {branch.names[0]} has no word of two letters or more in its training "
            "rows. Name it in dataset.categorical or dataset.drop instead."
        )
    runs_of_texts = _counts(distinct.indices.to_numpy(), runs.offsets.to_numpy(), len(words))
    words_of_runs = _counts(codes, np.cumsum([0, *map(len, words)]), len(vocabulary))
    counts = runs_of_texts @ words_of_runs
    counts.sort_indices()
    return counts


def _counts(codes: np.ndarray, starts: np.ndarray, columns: int) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(codes)), codes, starts), (len(starts) - 1, columns))
