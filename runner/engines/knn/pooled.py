"""Columns with so many categories that each fold pools its rare ones, as `OneHotEncoder` does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from runner.data.limits import MAX_CATEGORIES
from runner.engines import moments
from runner.engines.knn.indexing import equal_rows
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.scaled import ScaledFeatures
from runner.engines.knn.spaces import Distance, Space

_KEPT = MAX_CATEGORIES - 1  # have a column of their own, and the others share one


@dataclass(frozen=True, eq=False)
class PooledFeatures:
    others: ScaledFeatures
    codes: np.ndarray  # (rows, pooled columns)

    def split_kinds(self, pairs: Pairs, distance: Distance) -> np.ndarray:
        """Splits are searched together only if they keep the same categories."""
        folds = moments.bases(pairs.splits)
        kept = [equal_rows(_kept(column, folds)) for column in self.codes.T]
        return equal_rows(np.column_stack([self.others.split_kinds(pairs, distance), *kept]))

    def space(self, pairs: Pairs, splits: np.ndarray, distance: Distance) -> Space:
        features, pairs = self.encoded(pairs, splits)
        return features.space(pairs, splits, distance)

    def encoded(self, pairs: Pairs, splits: np.ndarray) -> tuple[ScaledFeatures, Pairs]:
        """A pair whose split never saw its category gets a row of its own, with zeros for it."""
        folds, own = moments.bases(pairs.splits, splits), pairs.owned_by(splits)
        places = np.searchsorted(splits, pairs.owners[own])
        unseen = np.column_stack(
            [_unseen(c, folds, places, c[pairs.rows[own]]) for c in self.codes.T]
        )
        copied = np.flatnonzero(unseen.any(axis=1))
        sources = np.concatenate([np.arange(len(self.codes)), pairs.rows[own[copied]]])
        seen = np.vstack([np.ones(self.codes.shape, bool), ~unseen[copied]])

        others, first = self.others.values, moments.bases(pairs.splits, splits[:1])
        values = np.zeros((len(sources), others.shape[1] + MAX_CATEGORIES * self.codes.shape[1]))
        values[:, : others.shape[1]] = others[sources]
        for number, column in enumerate(self.codes.T):
            columns = np.full(column.max() + 2, _KEPT)  # the last is for a code of -1
            columns[_kept(column, first)[0]] = np.arange(_KEPT)
            start = others.shape[1] + MAX_CATEGORIES * number
            values[np.arange(len(sources)), start + columns[column[sources]]] = seen[:, number]
        rows = pairs.rows.copy()
        rows[own[copied]] = len(self.codes) + np.arange(len(copied))
        return replace(self.others, values=values), replace(pairs, rows=rows)


def _counts(column: np.ndarray, folds: list[moments.Base]) -> Iterator[tuple[np.ndarray, ...]]:
    """For each base: its splits, its count of each category, and the counts that each holds out."""
    size = max(column.max() + 1, MAX_CATEGORIES)
    for base in folds:
        codes = column[base.rows]
        one_hot = csr_array(
            (np.ones(len(codes)), codes, np.arange(len(codes) + 1)), (len(codes), size)
        )
        yield base.places, np.bincount(codes, minlength=size), base.held @ one_hot


def _kept(column: np.ndarray, folds: list[moments.Base]) -> np.ndarray:
    """(splits, `_KEPT`) sorted codes of the commonest categories, or -1. The later wins a tie."""
    kept = np.empty((sum(len(base.places) for base in folds), _KEPT), np.int32)
    for places, totals, held in _counts(column, folds):
        # Each category that a split holds rows of can make room for one other.
        contenders = np.sort(
            np.argsort(totals, kind="stable")[-_KEPT - np.diff(held.indptr).max() :]
        )
        counts = (totals[contenders] - held[:, contenders].toarray()).astype(np.int32)
        top = np.argsort(counts, axis=1, kind="stable")[:, -_KEPT:]
        kept[places] = np.sort(np.where(np.take_along_axis(counts, top, 1), contenders[top], -1))
    return kept


def _unseen(
    column: np.ndarray, folds: list[moments.Base], splits: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """Whether each of `splits`, numbered as in `folds`, trains on no row with its code."""
    unseen = np.empty(len(codes), bool)
    for places, totals, held in _counts(column, folds):
        own = np.flatnonzero(np.isin(splits, places))
        unseen[own] = totals[codes[own]] == held[np.searchsorted(places, splits[own]), codes[own]]
    return unseen
