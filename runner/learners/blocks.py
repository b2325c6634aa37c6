"""The preprocessor, taken apart so that a fold repeats only the steps that learn from its rows.

Reading cells, one-hot coding and counting words treat each row by itself, so they are done once.
A fold then keeps the categories and words that its training rows have. The result equals that of
the whole preprocessor, fitted on those rows.
"""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.pipeline import Pipeline

from runner.messages import InputError


@dataclass(frozen=True, eq=False)
class Block:
    """Some columns of all training rows. If they are sparse, they are counts."""

    table: Any
    steps: list[Any]  # unfitted

    def split(self, train: np.ndarray, held_out: np.ndarray) -> tuple[Any, Any]:
        fitted, other = self.table[train], self.table[held_out]
        if sparse.issparse(fitted):
            seen = np.flatnonzero(fitted.getnnz(axis=0))
            if not len(seen):  # not a word in this fold, but a model needs a column
                return sparse.csr_matrix((len(train), 1)), sparse.csr_matrix((len(held_out), 1))
            fitted, other = fitted[:, seen], other[:, seen]
        for step in deepcopy(self.steps):
            fitted, other = step.fit_transform(fitted), step.transform(other)
        return fitted, other


def make_blocks(preprocessor: Pipeline, features: Any) -> list[Block]:
    union = preprocessor.named_steps.get("columns")
    branches = [branch for _, branch in union.transformer_list] if union else [preprocessor]
    return [_block(branch, branch["read"].fit_transform(features)) for branch in branches]


def _block(branch: Pipeline, cells: Any) -> Block:
    steps = dict(branch.steps[1:])
    if "words" in steps:
        return _words(steps["words"], cells)
    if "encode" in steps and steps["encode"].max_categories is None:
        return Block(steps["encode"].set_params(sparse_output=True).fit_transform(cells), [])
    if "impute" in steps and not np.isnan(cells).any():
        del steps["impute"]
    return Block(np.ascontiguousarray(cells), list(steps.values()))


def _words(vectorizer: Any, texts: Any) -> Block:
    counter = _set_like(CountVectorizer(), vectorizer)
    weighs = isinstance(vectorizer, TfidfVectorizer)
    try:
        counts = counter.fit_transform(texts)
    except ValueError as error:
        raise InputError(
            "A text column has no word of two letters or more in its training "
            "rows. Name it in dataset.categorical or dataset.drop instead."
        ) from error
    return Block(counts, [_set_like(TfidfTransformer(), vectorizer)] if weighs else [])


def _set_like(part: Any, whole: Any) -> Any:
    return part.set_params(**{key: getattr(whole, key) for key in part.get_params()})


def split_blocks(
    blocks: list[Block], train: np.ndarray, held_out: np.ndarray, dense: bool
) -> tuple[Any, Any]:
    """A fold's training and held-out tables."""
    fitted, other = zip(*(block.split(train, held_out) for block in blocks), strict=True)
    return _joined(fitted, dense), _joined(other, dense)


def _joined(parts: tuple[Any, ...], dense: bool) -> Any:
    if not dense:
        return sparse.hstack(parts, format="csr")
    arrays = [part.toarray() if sparse.issparse(part) else part for part in parts]
    return arrays[0] if len(arrays) == 1 else np.hstack(arrays)
