"""Distances between rows with text, for splits that each leave out one row."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from runner.engines.knn.kernels import Product, unpack
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.pooled import PooledFeatures
from runner.engines.knn.scaled import ScaledFeatures


class WordsLessOne(NamedTuple):
    """Leaving a row out changes the document frequencies of its own words alone."""

    product: Product  # -2 q.b, before b is brought to length 1
    changes: Product  # what leaving out q adds to the square of that length
    lengths: np.ndarray  # the square without it
    squares: np.ndarray  # b.b
    own: np.ndarray  # q.q

    @classmethod
    def of(cls, counts: csr_array, rows: np.ndarray, tfidf: bool) -> "WordsLessOne":
        by_word = counts[rows].T.tocsr()
        documents, squared = np.diff(by_word.indptr), by_word.power(2)
        # The squared weight of each word, and what it becomes if the row left out has the word.
        smoothed = np.maximum([documents + 1, documents], 1)
        usual, left_out = (1 + tfidf * np.log(len(rows) / smoothed)) ** 2
        weights = left_out * (documents > 1)  # a word that no other row has is unknown
        queries = csr_array(counts.multiply(-2 * weights))
        own, squares = counts.power(2) @ weights, usual @ squared
        lengths = np.ones(len(rows))
        if tfidf:  # which brings the rows to length 1
            queries = csr_array(queries.multiply(1 / np.sqrt(np.where(own > 0, own, 1))[:, None]))
            lengths = np.where(squares > 0, squares, 1)
            squares, own = np.sign(squares), np.sign(own)
        growth = csr_array(counts.sign().multiply(left_out - usual))
        product, changes = (unpack(queries), unpack(by_word)), (unpack(growth), unpack(squared))
        return cls(product, changes, lengths, squares, own)


@dataclass(frozen=True, eq=False)
class NumbersLessOne:
    """Under any split, a scaled row is linear in its known values and in where they are missing."""

    pairs: Pairs
    splits: np.ndarray
    values: np.ndarray
    terms: np.ndarray  # (3 x columns, rows): known values, missing ones, squares
    fills: np.ndarray
    centres: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, features: ScaledFeatures | PooledFeatures, pairs: Pairs, splits: np.ndarray, rows: Any
    ) -> "NumbersLessOne":
        if isinstance(features, PooledFeatures):
            features, pairs, _ = features.encoded(pairs, splits)
        fills, centres, factors = features.fit(pairs, splits)
        origin = centres[0]  # near all centres, so that the sums below lose no digits
        values, fills = features.values - origin, np.broadcast_to(fills, centres.shape) - origin
        known = np.nan_to_num(values[rows])
        terms = np.hstack([known, np.isnan(values[rows]), known**2]).T
        return cls(pairs, splits, values, terms, fills, centres - origin, factors**2)

    def products(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Under each pair's split: -2 q.b and b.b for all rows b, and q.q for its own row."""
        own = np.searchsorted(self.splits, self.pairs.owners[pairs])
        fills, centres, weights = self.fills[own], self.centres[own], self.weights[own]
        queries = self.values[self.pairs.rows[pairs]]
        queries = np.where(np.isnan(queries), fills, queries) - centres
        linear = np.hstack([weights * queries, weights * queries * fills])
        products = -2 * linear @ self.terms[: linear.shape[1]]
        products += (2 * weights * queries * centres).sum(axis=1, keepdims=True)
        missing = weights * fills * (fills - 2 * centres)
        square = np.hstack([-2 * weights * centres, missing, weights])
        squares = square @ self.terms + (weights * centres**2).sum(axis=1, keepdims=True)
        return products, squares, (weights * queries**2).sum(axis=1)
