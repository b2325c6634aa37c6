"""Neighbours among rows with text, from all their distances: these are sparse products."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy.sparse import csr_array
from sklearn.metrics import pairwise_distances
from sklearn.utils.extmath import row_norms
from sklearn.utils.sparsefuncs import sparse_matmul_to_dense

from runner.engines.knn.duplicates import Duplicates
from runner.engines.knn.indexing import equal_rows
from runner.engines.knn.nearby import NO_ROW, smallest
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.pooled import PooledFeatures
from runner.engines.knn.ranking import Block, NeighbourRequest, Ranker
from runner.engines.knn.scaled import ScaledFeatures
from runner.engines.knn.spaces import Distance, Space
from runner.engines.knn.threads import Threads
from runner.learners.blocks import FoldTables
from runner.learners.tie_rules import ZERO_LENGTH

_CACHED_CELLS = 500_000  # distances at a time
_BLOCK_CELLS = 200_000  # neighbours that are ranked at a time
_WIDENING = 32
_SPARE = 8  # rows taken beyond K, so that a small tie needs no second look


class _Columns(Protocol):
    def products(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Under each pair's split: -q.b and b.b for all rows b in hand, and q.q for its own row."""


class _Search(NamedTuple):
    ranker: Ranker
    columns: list[_Columns]
    rows: np.ndarray  # those in hand
    distance: Distance


@dataclass(frozen=True, eq=False)
class TextFeatures:
    """Rows whose very columns depend on the training fold."""

    tables: FoldTables
    counts: list[csr_array]  # of the words of each text column
    tfidf: bool
    others: ScaledFeatures | PooledFeatures | None

    def split_kinds(self, pairs: Pairs, distance: Distance) -> np.ndarray:
        """Splits that predict a single row are served together, by what that row changes."""
        splits, every = pairs.splits, np.arange(len(pairs.splits))
        if distance.p != 2 or splits.spans is not None:
            return every
        kinds = self.others.split_kinds(pairs, Distance(2)) if self.others else 0 * every
        if isinstance(self.others, PooledFeatures):
            kinds = self.others.keeping_alike(pairs, kinds)
        own = np.where(np.bincount(pairs.owners) == 1, -1, every)
        return equal_rows(np.column_stack([own, splits.rounds, kinds]))

    def neighbours(
        self, request: NeighbourRequest, pairs: np.ndarray, distance: Distance, threads: Threads
    ) -> Iterator[Any]:
        """Digests for the pairs of splits of one kind."""
        every = request.pairs
        splits = np.unique(every.owners[pairs])
        rows, columns = every.trained(splits), list[_Columns]()
        if len(splits) == 1:
            train, queries = self.tables.split(rows, every.rows[pairs])
            columns.append(_Fitted(pairs, queries, train, train.T.tocsr(), row_norms(train, True)))
        else:
            columns += [_WordsLessOne.of(own, every, rows, self.tfidf) for own in self.counts]
            columns += [_NumbersLessOne.of(self.others, every, splits, rows)] if self.others else []
        space = Space(every, np.empty((0, 0)), splits, np.empty((0, 0)), distance.tolerance(True))
        none = Duplicates(np.full(every.splits.folds.shape[1], -1), rows[:0], np.zeros(1, int))
        shared = _Search(Ranker(request, space, none), columns, rows, distance)
        blocks = _cut(pairs, _BLOCK_CELLS // (4 * (request.k + _SPARE)))
        for digests in threads.map(_select, shared, blocks, "texts", pairs):
            yield from digests


@dataclass(frozen=True, eq=False)
class _Fitted:
    """One split's own tables."""

    pairs: np.ndarray  # ascending, a row of `queries` each
    queries: Any
    train: Any
    by_word: Any
    squares: np.ndarray

    def rows_of(self, pairs: np.ndarray) -> Any:
        return self.queries[np.searchsorted(self.pairs, pairs)]

    def products(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        queries = self.rows_of(pairs)
        return (
            sparse_matmul_to_dense(-queries, self.by_word),
            self.squares,
            row_norms(queries, squared=True),
        )


@dataclass(frozen=True, eq=False)
class _WordsLessOne:
    """Leaving a row out changes the document frequencies of its own words alone."""

    pairs: Pairs
    counts: csr_array
    by_word: csr_array  # (words, rows in hand)
    tfidf: bool
    weights: np.ndarray  # squared, of each word when the row left out has it: 0 if no other does
    changes: csr_array  # (words, rows in hand): what that adds to a row's squared length
    squares: np.ndarray  # the squared lengths without it

    @classmethod
    def of(cls, counts: csr_array, pairs: Pairs, rows: np.ndarray, tfidf: bool) -> "_WordsLessOne":
        by_word = counts[rows].T.tocsr()
        documents, squared = np.diff(by_word.indptr), by_word.power(2)
        usual, own = (
            1 + tfidf * np.log(len(rows) / np.maximum(1 + documents - left_out, 1))
            for left_out in (0, 1)
        )
        changes = csr_array(squared.multiply((own**2 - usual**2)[:, None]))
        return cls(
            pairs, counts, by_word, tfidf, own**2 * (documents > 1), changes, usual**2 @ squared
        )

    def products(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        counts = self.counts[self.pairs.rows[pairs]]
        own = counts.power(2) @ self.weights
        # In one allocation, or the system would take the memory back after every block.
        products, lengths = np.empty((2, len(pairs), len(self.squares)))
        weighted = -counts.data * self.weights[counts.indices]
        if self.tfidf:
            weighted /= np.repeat(np.sqrt(np.where(own > 0, own, 1)), np.diff(counts.indptr))
        sparse_matmul_to_dense(
            csr_array((weighted, counts.indices, counts.indptr), counts.shape),
            self.by_word,
            products,
        )
        if not self.tfidf:
            return products, self.squares, own
        sparse_matmul_to_dense(counts.sign(), self.changes, lengths)
        lengths += np.where(self.squares > 0, self.squares, 1)
        products /= np.sqrt(lengths, out=lengths)
        return products, 1.0 * (self.squares > 0), 1.0 * (own > 0)


@dataclass(frozen=True, eq=False)
class _NumbersLessOne:
    """Under any split, a scaled row is linear in its known values and in where they are missing."""

    pairs: Pairs
    splits: np.ndarray
    values: np.ndarray
    terms: np.ndarray  # (3 x columns, rows in hand): known values, missing ones, squares
    fills: np.ndarray
    centres: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, features: ScaledFeatures | PooledFeatures, pairs: Pairs, splits: np.ndarray, rows: Any
    ) -> "_NumbersLessOne":
        if isinstance(features, PooledFeatures):
            features, pairs, _ = features.encoded(pairs, splits)
        fills, centres, factors = features.fit(pairs, splits)
        origin = centres[0]  # near all centres, so that the sums below lose no digits
        values, fills = features.values - origin, np.broadcast_to(fills, centres.shape) - origin
        known = np.nan_to_num(values[rows])
        terms = np.hstack([known, np.isnan(values[rows]), known**2]).T
        return cls(pairs, splits, values, terms, fills, centres - origin, factors**2)

    def products(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        own = np.searchsorted(self.splits, self.pairs.owners[pairs])
        fills, centres, weights = self.fills[own], self.centres[own], self.weights[own]
        queries = self.values[self.pairs.rows[pairs]]
        queries = np.where(np.isnan(queries), fills, queries) - centres
        linear = np.hstack([weights * queries, weights * queries * fills])
        products = -linear @ self.terms[: linear.shape[1]]
        products += (weights * queries * centres).sum(axis=1, keepdims=True)
        square = np.hstack(
            [-2 * weights * centres, weights * fills * (fills - 2 * centres), weights]
        )
        squares = square @ self.terms + (weights * centres**2).sum(axis=1, keepdims=True)
        return products, squares, (weights * queries**2).sum(axis=1)


def _powers(
    columns: list[_Columns], pairs: np.ndarray, distance: Distance
) -> tuple[np.ndarray, Any, Any]:
    """A table, and each row's factor and offset that make powers of it. These keep its order."""
    if isinstance(fitted := columns[0], _Fitted) and distance.p == 1:
        return pairwise_distances(fitted.rows_of(pairs), fitted.train, "manhattan"), 1, 0
    parts = zip(*(part.products(pairs) for part in columns), strict=True)
    table, squares, own = (sum(rest, first) for first, *rest in parts)
    if not distance.cosine:
        return np.add(table, squares / 2, out=table), 2, own[:, None]
    lengths = np.sqrt(np.where(squares > 0, squares, 1))  # zeros are at right angles to any row
    if np.abs(lengths - 1).max() > ZERO_LENGTH:  # tf-idf alone has made them 1
        table /= lengths
    return table, 2 / np.sqrt(np.where(own > 0, own, 1))[:, None], 2


def _select(shared: _Search, pairs: np.ndarray, width: int = 0) -> list[Any]:
    """Digests for a block of pairs. Texts with no word in common make long ties."""
    width = width or shared.ranker.request.k + _SPARE
    found = (
        _nearby(shared, part, width) for part in _cut(pairs, _CACHED_CELLS // len(shared.rows))
    )
    nearby, powers, bounds = map(np.concatenate, zip(*found, strict=True))
    block = Block(pairs[:, None], nearby.astype(np.uint32), bounds)
    digest, unproven = shared.ranker.select(block, np.maximum(powers[:, None], 0))
    width = min(_WIDENING * width, len(shared.rows))
    again = _cut(unproven, _BLOCK_CELLS // width)
    return [digest, *(each for part in again for each in _select(shared, part, width))]


def _nearby(shared: _Search, pairs: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    """The nearest rows, their powers, and the power of the next."""
    (ranker, columns, rows, distance), request = shared, shared.ranker.request
    table, factors, offsets = _powers(columns, pairs, distance)
    if len(ranker.space.splits) > 1:
        table[np.arange(len(pairs)), np.searchsorted(rows, request.pairs.rows[pairs])] = np.inf
    if width < len(rows):
        places, chosen = smallest(table, width + 1)
        chosen = chosen * factors + offsets
        return rows[places[:, :-1]], chosen[:, :-1], chosen[:, -1]
    places, bounds = np.argsort(table, axis=1, kind="stable"), np.full(len(pairs), np.inf)
    chosen = np.column_stack([np.take_along_axis(table, places, 1) * factors + offsets, bounds])
    return np.pad(rows[places], ((0, 0), (0, 1)), constant_values=NO_ROW), chosen, bounds


def _cut(pairs: np.ndarray, size: int) -> list[np.ndarray]:
    size = max(size, 1)
    return [pairs[start : start + size] for start in range(0, len(pairs), size)]
