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

from runner.engines.knn import kernels
from runner.engines.knn.duplicates import Duplicates, RowSets
from runner.engines.knn.indexing import cut, equal_rows
from runner.engines.knn.kernels import Product
from runner.engines.knn.pairs import Block, Pairs
from runner.engines.knn.pooled import PooledFeatures
from runner.engines.knn.ranking import NeighbourRequest, Neighbours, Ranker
from runner.engines.knn.scaled import ScaledFeatures
from runner.engines.knn.spaces import Distance, Space
from runner.engines.knn.text_less_one import NumbersLessOne, WordsLessOne
from runner.engines.knn.threads import Threads
from runner.learners.blocks import FoldTables

_TABLE_CELLS = 500_000  # powers that are stored at a time, to stay in the cache
_BLOCK_CELLS = 50_000  # neighbours that are ranked at a time
_SPARE = 16  # rows taken beyond K, so that a small tie needs no second look
_WIDENING = 8  # for a second look
_ROUNDING = 1e-12  # of a sparse product, at most
_NO_WORDS = (kernels.unpack(csr_array((1, 1))),) * 2  # a product that adds nothing

# For some pairs, the first four arguments of `kernels.closest`.
_Powers = tuple[Product, np.ndarray, np.ndarray, np.ndarray]


class _Search(NamedTuple):
    ranker: Ranker
    rows: np.ndarray  # to search among
    powers: Callable[[np.ndarray], _Powers]
    stored: bool  # whether the powers of all those rows take memory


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
            words = [WordsLessOne.of(counts, rows, self.tfidf) for counts in self.counts]
            numbers = NumbersLessOne.of(self.others, every, splits, rows) if self.others else None
            powers = partial(_less_one, (request, rows, words, numbers, distance))
        space = Space(every, np.empty((0, 0)), splits, np.empty((0, 0)), distance.tolerance(True))
        ranker = Ranker(request, space, Duplicates.none(every.splits.folds.shape[1]))
        stored = len(splits) > 1 or distance.p == 1 or not request.compiled
        blocks = cut(pairs, _BLOCK_CELLS // (request.k + _SPARE))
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
    product = kernels.unpack(-2 * queries), kernels.unpack(train.T.tocsr())

    def powers(some: np.ndarray) -> _Powers:
        chosen = np.searchsorted(pairs, some)
        if distance.p == 1:
            table = pairwise_distances(queries[chosen], train, "manhattan")
            return _NO_WORDS, 0 * chosen, table, np.zeros(len(some))
        return product, chosen, squares[None], own[chosen]

    return powers


def _less_one(shared: tuple[Any, ...], pairs: np.ndarray) -> _Powers:
    """As q.q + b.b - 2 q.b, each summed over the columns."""
    request, rows, words, numbers, distance = shared
    queries, run = request.pairs.rows[pairs], kernels.load(request.compiled)
    zeros = np.zeros((len(pairs), len(rows))), 0.0, np.zeros(len(pairs))
    table, squares, own = numbers.products(pairs) if numbers else zeros
    for each in words:
        run.add_products(each.product, each.changes, queries, each.lengths, table)
        squares, own = squares + each.squares, own + each.own[queries]
    if distance.cosine:
        table *= 1 / np.sqrt(np.where(own > 0, own, 1))[:, None]
        table *= 1 / np.sqrt(np.where(squares > 0, squares, 1))
    else:
        table += squares
    table[np.arange(len(pairs)), np.searchsorted(rows, queries)] = np.inf
    return _NO_WORDS, 0 * pairs, table, np.full(len(pairs), 2.0) if distance.cosine else own


def _select(shared: _Search, pairs: np.ndarray, width: int = 0) -> list[Any]:
    """Digests for a block of pairs."""
    ranker, request = shared.ranker, shared.ranker.request
    width = width or request.k + _SPARE
    parts = cut(pairs, _TABLE_CELLS // len(shared.rows)) if shared.stored else [pairs]
    found = (_closest(shared, part, width) for part in parts)
    rows, powers, bounds, farthest = map(np.concatenate, zip(*found, strict=True))

    # A text that shares a word with fewer than K others ties with all the rest. Those are counted.
    floor = farthest * (1 - _ROUNDING)
    far = (np.minimum(bounds, powers[:, request.k - 1]) >= floor) & (request.ranks is None)
    bounds, owners = np.where(far, np.inf, bounds), request.pairs.owners[pairs]
    block = Block(pairs, owners, np.arange(len(pairs)), request.pairs.rows[pairs], rows, bounds)
    counting = replace(ranker, request=replace(request, digest=partial(_with_the_rest, shared)))
    digests = []
    for own, lists in [(ranker, np.flatnonzero(~far)), (counting, np.flatnonzero(far))]:
        if len(lists):
            digest, unproven = own.select(block.take(lists), powers[lists])
            digests.append(digest)
            for again in cut(unproven, _BLOCK_CELLS // width):
                digests += _select(shared, again, min(_WIDENING * width, len(shared.rows) + 1))
    return digests


def _closest(shared: _Search, pairs: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    """As `kernels.closest`, but with rows in place of places, and in order."""
    request, run = shared.ranker.request, kernels.load(shared.ranker.request.compiled)
    places, powers, *bounds = run.closest(*shared.powers(pairs), request.k, width)
    order = np.argsort(powers, axis=1)
    rows = shared.rows.take(np.take_along_axis(places, order, 1), mode="clip").astype(np.uint32)
    return rows, np.maximum(np.take_along_axis(powers, order, 1), 0), *bounds


def _with_the_rest(shared: _Search, found: Neighbours) -> Any:
    """The digest of lists whose last tie is of all training rows but those before it."""
    request, count = shared.ranker.request, len(found.pairs)
    before = ~np.logical_and.accumulate(found.tied[:, ::-1], axis=1)[:, ::-1]
    parts, rows = [np.nonzero(before)[0]], [found.rows[before]]
    if len(shared.ranker.space.splits) > 1:  # then `shared.rows` include the one left out
        parts, rows = [*parts, np.arange(count)], [*rows, request.pairs.rows[found.pairs]]
    parts, rows = [*parts, np.full(len(shared.rows), count)], [*rows, shared.rows]
    signs = csr_array(hstack([-eye_array(count), np.ones((count, 1))]))
    ties = RowSets(np.concatenate(parts), np.concatenate(rows), count + 1, signs)
    return request.digest(found._replace(last_ties=ties))
