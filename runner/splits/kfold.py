"""K-fold as a fold number for each row, equal to scikit-learn's for the same seed.

scikit-learn builds two index arrays for every split, which for repeated folds of a large table
takes longer than the neighbour search. Grouped folds differ from scikit-learn's where those are
less even than the groups allow.
"""

import warnings
from collections.abc import Iterable

import numpy as np
from scipy.sparse import csr_array

from runner.splits.rows import Rows, group_strata

MAX_BALANCED_GROUPS = 500  # StratifiedGroupKFold tries every group in every fold, in Python
QUANTILES = 10
PACKINGS = 10  # random ones that are tried before the one that every seed would share
EVEN = 1.1  # folds are even if the largest is at most this many times the smallest

Random = np.random.RandomState | None  # None: no shuffling


def kfold(rows: Rows, n_splits: int, stratify: bool, random: Random) -> np.ndarray:
    strata = _strata(rows, n_splits) if stratify else None
    if rows.groups is not None:
        folds = _grouped(rows.groups, strata, n_splits, random)
        return _evened(folds, rows.groups, strata, random)
    if strata is not None:
        return _stratified(strata, n_splits, random)
    order = np.arange(len(rows)) if random is None else random.permutation(len(rows))
    folds = np.empty(len(rows), np.int32)
    folds[order] = np.arange(n_splits).repeat(_dealt(len(rows), n_splits))
    return folds


def is_even(sizes: np.ndarray) -> bool:
    return bool(sizes.max() <= EVEN * sizes.min())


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


def _evened(
    folds: np.ndarray, groups: np.ndarray, strata: np.ndarray | None, random: Random
) -> np.ndarray:
    """These folds, unless packing the groups, largest first, gives clearly more even ones."""
    sizes, n_splits = np.bincount(groups), int(folds.max()) + 1
    if is_even(np.bincount(folds)):
        return folds
    strata = np.zeros_like(groups) if strata is None else strata
    counts = csr_array((np.ones(len(groups)), (groups, strata)))
    tightest = _packed(counts, np.argsort(-sizes, kind="stable"), n_splits)[groups]
    allowed = np.ptp(np.bincount(tightest)) + (EVEN - 1) / 2 * len(groups) / n_splits
    if np.ptp(np.bincount(folds)) <= allowed:
        return folds
    # Roughly largest first, so that seeds and repeats still give other folds.
    for _ in range(0 if random is None else PACKINGS):
        assert random is not None
        order = np.argsort(-sizes * random.uniform(0.5, 1, len(sizes)))
        folds = _packed(counts, order, n_splits)[groups]
        if np.ptp(np.bincount(folds)) <= allowed:
            return folds
    return tightest


def _packed(counts: csr_array, order: np.ndarray, n_splits: int) -> np.ndarray:
    """Each group's fold: the one that so far has least of its strata, and of rows in all."""
    totals = counts.sum(axis=0)
    held, rows = np.zeros((len(totals), n_splits)), np.zeros(n_splits)
    folds = np.empty(len(order), np.int32)
    for group in order:
        cells = slice(*counts.indptr[group : group + 2])
        strata, own = counts.indices[cells], counts.data[cells]
        fold = np.argmin(own / totals[strata] @ held[strata] + own.sum() / totals.sum() * rows)
        held[strata, fold] += own
        rows[fold] += own.sum()
        folds[group] = fold
    return folds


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
