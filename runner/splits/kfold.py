"""K-fold as a fold number for each row, equal to scikit-learn's for the same seed.

scikit-learn builds two index arrays for every split, which for repeated folds of a large table
takes longer than the neighbour search.
"""

import warnings
from collections.abc import Iterable

import numpy as np

from runner.splits.rows import Rows, group_strata

MAX_BALANCED_GROUPS = 500  # StratifiedGroupKFold tries every group in every fold, in Python
QUANTILES = 10

Random = np.random.RandomState | None  # None: no shuffling


def kfold(rows: Rows, n_splits: int, stratify: bool, random: Random) -> np.ndarray:
    strata = _strata(rows, n_splits) if stratify else None
    if rows.groups is not None:
        return _grouped(rows.groups, strata, n_splits, random)
    if strata is not None:
        return _stratified(strata, n_splits, random)
    order = np.arange(len(rows)) if random is None else random.permutation(len(rows))
    folds = np.empty(len(rows), np.int32)
    folds[order] = np.arange(n_splits).repeat(_dealt(len(rows), n_splits))
    return folds


def _strata(rows: Rows, n_splits: int) -> np.ndarray:
    if rows.has_classes:
        return rows.y
    bins = np.clip(len(rows) // n_splits, 1, QUANTILES)
    return np.searchsorted(np.quantile(rows.y, np.arange(1, bins) / bins), rows.y)


def _dealt(count: int, n_splits: int) -> np.ndarray:
    """How many of `count` cards each fold gets when they are dealt in turn."""
    return (count + n_splits - 1 - np.arange(n_splits)) // n_splits


def _stratified(strata: np.ndarray, n_splits: int, random: Random) -> np.ndarray:
    by_stratum = np.argsort(strata.astype(np.min_scalar_type(strata.max())), kind="stable")
    counts = np.bincount(strata)
    members = np.split(by_stratum, np.cumsum(counts[counts > 0])[:-1])
    folds, dealt = np.empty(len(strata), np.int32), 0
    for rows in sorted(members, key=lambda rows: rows[0]):
        sizes = _dealt(dealt + len(rows), n_splits) - _dealt(dealt, n_splits)
        numbers = np.arange(n_splits).repeat(sizes)
        if random is not None:
            random.shuffle(numbers)
        folds[rows] = numbers
        dealt += len(rows)
    return folds


def _grouped(
    groups: np.ndarray, strata: np.ndarray | None, n_splits: int, random: Random
) -> np.ndarray:
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

    options = {"shuffle": random is not None, "random_state": random}
    if strata is None:
        return _numbered(GroupKFold(n_splits, **options).split(groups, None, groups), len(groups))
    if groups.max() < MAX_BALANCED_GROUPS and np.bincount(strata).max() >= n_splits:
        splits = StratifiedGroupKFold(n_splits, **options).split(groups, strata, groups)
        with warnings.catch_warnings(action="ignore"):  # rare classes get a notice of their own
            folds = _numbered(splits, len(groups))
        if np.bincount(folds, minlength=n_splits).all():
            return folds
    return _deal_groups(groups, strata, n_splits, random)


def _numbered(splits: Iterable[tuple[np.ndarray, np.ndarray]], rows: int) -> np.ndarray:
    folds = np.empty(rows, np.int32)
    for number, (_, held_out) in enumerate(splits):
        folds[held_out] = number
    return folds


def _deal_groups(
    groups: np.ndarray, strata: np.ndarray, n_splits: int, random: Random
) -> np.ndarray:
    """Deal groups in turn, by stratum and rough size. This leaves no fold empty."""
    sizes = np.bincount(groups)
    shuffled = np.arange(len(sizes)) if random is None else random.permutation(len(sizes))
    rough_size = np.log2(sizes).astype(int)
    order = np.lexsort((shuffled, -rough_size, group_strata(groups, strata)))
    folds = np.empty(len(sizes), np.int32)
    folds[order] = np.arange(len(sizes)) % n_splits
    return folds[groups]
