"""Columns with so many categories that each fold pools its rare ones, as `OneHotEncoder` does."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from runner.data.limits import MAX_CATEGORIES
from runner.engines import moments
from runner.engines.knn.indexing import equal_rows
from runner.engines.knn.pairs import Pairs
from runner.engines.knn.scaled import ScaledFeatures
from runner.engines.knn.spaces import Distance, OwnPoints, Pooling, Space

_KEPT = MAX_CATEGORIES - 1  # have a column of their own, and the others share one


@dataclass(frozen=True, eq=False)
class PooledFeatures:
    others: ScaledFeatures
    codes: np.ndarray  # (rows, pooled columns)

    def split_kinds(self, pairs: Pairs, distance: Distance) -> np.ndarray:
        kinds = self.others.split_kinds(pairs, distance)
        return self.keeping_alike(pairs, kinds) if distance.cosine else kinds

    def keeping_alike(self, pairs: Pairs, kinds: np.ndarray) -> np.ndarray:
        """These `kinds` of splits, further divided by the categories that they keep."""
        folds = moments.bases(pairs.splits)
        kept = [equal_rows(_kept(column, folds)) for column in self.codes.T]
        return equal_rows(np.column_stack([kinds, *kept]))

    def space(self, pairs: Pairs, splits: np.ndarray, distance: Distance) -> Space:
        """The search pools whatever any split pools, which can only bring rows closer."""
        features, pairs, pooling = self.encoded(pairs, splits)
        space = features.space(pairs, splits, distance)
        if pooling is None:
            return space
        own = space.own or OwnPoints(space.points, None, np.zeros(len(splits)))
        return replace(space, own=own._replace(pooling=pooling))

    def encoded(
        self, pairs: Pairs, splits: np.ndarray
    ) -> tuple[ScaledFeatures, Pairs, Pooling | None]:
        """One-hot columns for the categories that all these splits keep, and one for the rest.

        A pair whose split never saw its category gets a row of its own, with zeros for it.
        """
        folds, own = moments.bases(pairs.splits, splits), pairs.owned_by(splits)
        places, codes = np.searchsorted(splits, pairs.owners[own]), self.codes[pairs.rows[own]]
        by_column = zip(self.codes.T, codes.T, strict=True)
        unseen = np.column_stack([_unseen(all_, folds, places, asked) for all_, asked in by_column])
        copied = np.flatnonzero(unseen.any(axis=1))
        sources = np.concatenate([np.arange(len(self.codes)), pairs.rows[own[copied]]])
        seen = np.vstack([np.ones(self.codes.shape, bool), ~unseen[copied]])

        parts, disputed, keeps = [self.others.values[sources]], [], []
        for column, known in zip(self.codes.T, seen.T, strict=True):
            kept = _kept(column, folds)
            times = np.bincount(kept[kept >= 0], minlength=column.max() + 1)
            always, sometimes = times == len(splits), (times > 0) & (times < len(splits))
            numbers, rest = (always.cumsum() * always)[column[sources]], ~always[column[sources]]
            parts.append((numbers[:, None] == np.arange(always.sum() + 1)) & known[:, None])
            numbers = np.append(sometimes.cumsum() * sometimes, 0)  # the last is for a code of -1
            disputed.append(np.where(rest & known, numbers[column[sources]], -1))
            keeps.append(np.zeros((len(splits), sometimes.sum() + 1), np.int32))
            np.put_along_axis(keeps[-1], numbers[kept], numbers[kept], 1)
        rows = pairs.rows.copy()
        rows[own[copied]] = len(self.codes) + np.arange(len(copied))
        features = replace(self.others, values=np.hstack(parts, dtype=self.others.values.dtype))
        pooling = Pooling(disputed, keeps) if any(each.any() for each in keeps) else None
        return features, replace(pairs, rows=rows), pooling


def _counts(column: np.ndarray, folds: list[moments.Base]) -> Iterator[tuple[Any, ...]]:
    """For each base: its splits, its count of each category, and the counts that each holds out."""
    size = max(column.max() + 1, MAX_CATEGORIES)
    for base in folds:
        codes = column[base.rows]
        rows = len(codes)
        one_hot = csr_array((np.ones(rows), codes, np.arange(rows + 1)), (rows, size))
        yield base.places, np.bincount(codes, minlength=size), base.held @ one_hot


def _kept(column: np.ndarray, folds: list[moments.Base]) -> np.ndarray:
    """(splits, `_KEPT`) sorted codes of the commonest categories, or -1. The later wins a tie."""
    kept = np.empty((sum(len(base.places) for base in folds), _KEPT), np.int32)
    for places, totals, held in _counts(column, folds):
        # Each category that a split holds rows of can make room for one other.
        most = _KEPT + np.diff(held.indptr).max()
        contenders = np.sort(np.argsort(totals, kind="stable")[-most:])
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
