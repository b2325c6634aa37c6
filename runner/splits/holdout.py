"""Random hold-outs: the test split, a validation set and repeated subsampling."""

from collections.abc import Iterator

import numpy as np

from runner.splits.rows import Rows, group_strata

Division = tuple[np.ndarray, np.ndarray]  # the rows kept and the rows held out


def random_holdouts(
    rows: Rows, size: int, count: int, stratify: bool, seed: int
) -> Iterator[Division]:
    """Without groups, the first of these is `train_test_split`'s."""
    strata = rows.y if stratify and rows.has_classes else None
    if rows.groups is None:
        return _of_rows(len(rows), strata, size, count, seed)
    random = np.random.RandomState(seed)
    return (_of_groups(rows.groups, strata, size, random) for _ in range(count))


def _of_rows(
    rows: int, strata: np.ndarray | None, size: int, count: int, seed: int
) -> Iterator[Division]:
    from sklearn.model_selection import ShuffleSplit, StratifiedShuffleSplit

    if strata is not None:
        counts = np.bincount(strata)
        # scikit-learn refuses a class of one row. That row is of more use in training.
        lone, rest = np.flatnonzero(counts[strata] == 1), np.flatnonzero(counts[strata] > 1)
        if min(size, len(rest) - size) >= (counts > 1).sum() > 0:
            splitter = StratifiedShuffleSplit(count, test_size=size, random_state=seed)
            splits = splitter.split(rest, strata[rest])
            return ((np.concatenate([rest[kept], lone]), rest[held]) for kept, held in splits)
    return ShuffleSplit(count, test_size=size, random_state=seed).split(np.arange(rows))


def _of_groups(
    groups: np.ndarray, strata: np.ndarray | None, size: int, random: np.random.RandomState
) -> Division:
    """Whole groups, as near to `size` rows as they allow and in proportion from each stratum."""
    order = random.permutation(groups.max() + 1)
    sizes = np.bincount(groups)
    kinds = np.zeros_like(order) if strata is None else group_strata(groups, strata)[order]
    order = order[np.argsort(midpoints(sizes[order], kinds), kind="stable")]
    taken = 1 + np.abs(np.cumsum(sizes[order])[:-1] - size).argmin()
    held = np.isin(groups, order[:taken])
    return np.flatnonzero(~held), np.flatnonzero(held)


def midpoints(sizes: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """Where each group's middle row falls, from 0 to 1, among the rows of its kind."""
    order = np.argsort(kinds, kind="stable")
    totals = np.bincount(kinds, weights=sizes)
    middles = np.empty(len(sizes))
    middles[order] = np.cumsum(sizes[order]) - sizes[order] / 2
    return (middles - (np.cumsum(totals) - totals)[kinds]) / totals[kinds]
