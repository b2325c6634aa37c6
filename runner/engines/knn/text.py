"""Neighbours among rows with text, from all their distances: these are sparse products."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack
from sklearn.metrics import pairwise_distances
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import row_norms
from sklearn.utils.sparsefuncs import sparse_matmul_to_dense

from runner.engines.knn import kernels
from runner.engines.knn.duplicates import Duplicates, RowSets
from runner.engines.knn.indexing import equal_rows
from runner.engines.knn.nearby import Nearby
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.pooled import PooledFeatures
from runner.engines.knn.ranking import Block, NeighbourRequest, Neighbours, Ranker
from runner.engines.knn.scaled import ScaledFeatures
from runner.engines.knn.spaces import Distance, Space
from runner.engines.knn.threads import Threads
from runner.learners.blocks import FoldTables

_TABLE_CELLS = 500_000  # powers that are stored at a time, to stay in the cache
_BLOCK_CELLS = 50_000  # neighbours that are ranked at a time
_SPARE = 16  # rows taken beyond K, so that a small tie needs no second look
_WIDENING = 8  # for a second look
_ROUNDING = 1e-12  # of a sparse product, at most


class _Powers(NamedTuple):
    """From some queries to the rows in hand: `queries @ by_word + table + offsets[:, None]`."""

    queries: Any
    by_word: Any
    table: np.ndarray
    offsets: np.ndarray

    @classmethod
    def stored(cls, table: np.ndarray) -> "_Powers":
        return cls(
            csr_array((len(table), 1)), csr_array((1, table.shape[1])), table, 0 * table[:, 0]
        )


class _Search(NamedTuple):
    ranker: Ranker
    rows: np.ndarray  # those in hand
    powers: Callable[[np.ndarray], _Powers]  # for some pairs
    stored: bool  # whether all those powers take memory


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
        rows = every.trained(splits)
        if len(splits) == 1:
            train, queries = self.tables.split(rows, every.rows[pairs])
            powers = _in_one_split(pairs, queries, train, distance)
        else:
            columns: list[Any] = [_WordsLessOne.of(n, every, rows, self.tfidf) for n in self.counts]
            columns += [_NumbersLessOne.of(self.others, every, splits, rows)] if self.others else []
            powers = partial(_less_one, columns, np.searchsorted(rows, every.rows), distance)
        space = Space(every, np.empty((0, 0)), splits, np.empty((0, 0)), distance.tolerance(True))
        ranker = Ranker(request, space, Duplicates.none(every.splits.folds.shape[1]))
        stored = len(splits) > 1 or distance.p == 1 or not request.compiled
        blocks = _cut(pairs, _BLOCK_CELLS // (request.k + _SPARE))
        shared = _Search(ranker, rows, powers, stored)
        for digests in threads.map(_select, shared, blocks, "texts", pairs):
            yield from digests


def _in_one_split(
    pairs: np.ndarray, queries: Any, train: Any, distance: Distance
) -> Callable[[np.ndarray], _Powers]:
    """From the split's own tables, where `queries` has a row for each of the ascending `pairs`."""
    if distance.cosine:  # rows of zeros are at right angles to all, so their length counts as 1
        queries, train = normalize(queries, copy=False), normalize(train, copy=False)
        own, squares = np.ones(len(pairs)), np.ones(train.shape[0])
    else:
        own, squares = row_norms(queries, squared=True), row_norms(train, squared=True)
    by_word = train.T.tocsr()

    def powers(chosen: np.ndarray) -> _Powers:
        places = np.searchsorted(pairs, chosen)
        if distance.p == 1:
            return _Powers.stored(pairwise_distances(queries[places], train, "manhattan"))
        return _Powers(-2 * queries[places], by_word, squares[None], own[places])

    return powers


def _less_one(
    columns: list[Any], places: np.ndarray, distance: Distance, pairs: np.ndarray
) -> _Powers:
    """For splits that each leave out one row, whose `places` among the rows in hand are by pair.

    Each of the `columns` gives -q.b and b.b for all rows b, and q.q for the row q left out.
    """
    parts = zip(*(part.products(pairs) for part in columns), strict=True)
    table, squares, own = (sum(rest, first) for first, *rest in parts)
    if distance.cosine:
        table *= 2 / np.sqrt(np.where(own > 0, own, 1))[:, None]
        table /= np.sqrt(np.where(squares > 0, squares, 1))
        own = np.full(len(pairs), 2.0)
    else:
        table *= 2
        table += squares
    table[np.arange(len(pairs)), places[pairs]] = np.inf
    return _Powers.stored(table)._replace(offsets=own)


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


def _select(shared: _Search, pairs: np.ndarray, width: int = 0) -> list[Any]:
    """Digests for a block of pairs."""
    ranker, request = shared.ranker, shared.ranker.request
    width = width or request.k + _SPARE
    parts = _cut(pairs, _TABLE_CELLS // len(shared.rows)) if shared.stored else [pairs]
    found = (_closest(shared, part, width) for part in parts)
    rows, powers, bounds, farthest = map(np.concatenate, zip(*found, strict=True))

    # A text that shares a word with fewer than K others ties with all the rest. Those are counted.
    floor = farthest * (1 - _ROUNDING)
    far = (np.minimum(bounds, powers[:, request.k - 1]) >= floor) & (request.ranks is None)
    nearby = Nearby(pairs, rows, np.where(far, np.inf, bounds))
    counting = replace(ranker, request=replace(request, digest=partial(_with_the_rest, shared)))
    digests = []
    for own, lists in [(ranker, np.flatnonzero(~far)), (counting, np.flatnonzero(far))]:
        if len(lists):
            digest, unproven = own.select(Block(pairs[lists], lists, nearby), powers[lists])
            digests.append(digest)
            for again in _cut(unproven, _BLOCK_CELLS // width):
                digests += _select(shared, again, min(_WIDENING * width, len(shared.rows) + 1))
    return digests


def _closest(shared: _Search, pairs: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    """As `kernels.closest`, but with rows in place of places, and in order."""
    request, (*factors, table, offsets) = shared.ranker.request, shared.powers(pairs)
    arrays = ((each.data, each.indices, each.indptr) for each in factors)
    run = kernels.load(request.compiled)
    places, powers, *bounds = run.closest(*arrays, table, offsets, request.k, width)
    order = np.argsort(powers, axis=1)
    rows = shared.rows.take(np.take_along_axis(places, order, 1), mode="clip").astype(np.uint32)
    return rows, np.maximum(np.take_along_axis(powers, order, 1), 0), *bounds


def _with_the_rest(shared: _Search, found: Neighbours) -> Any:
    """The digest of lists whose last tie is of all training rows but those before it."""
    request, count = shared.ranker.request, len(found.pairs)
    before = ~np.logical_and.accumulate(found.tied[:, ::-1], axis=1)[:, ::-1]
    parts, rows = [np.nonzero(before)[0]], [found.rows[before]]
    if len(shared.ranker.space.splits) > 1:  # the row left out is in hand too
        parts, rows = [*parts, np.arange(count)], [*rows, request.pairs.rows[found.pairs]]
    parts, rows = [*parts, np.full(len(shared.rows), count)], [*rows, shared.rows]
    signs = csr_array(hstack([-eye_array(count), np.ones((count, 1))]))
    ties = RowSets(np.concatenate(parts), np.concatenate(rows), count + 1, signs)
    return request.digest(found._replace(last_ties=ties))


def _cut(pairs: np.ndarray, size: int) -> list[np.ndarray]:
    size = max(size, 1)
    return [pairs[start : start + size] for start in range(0, len(pairs), size)]
