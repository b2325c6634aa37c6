"""Splits that the user made: by a scikit-learn splitter, as index pairs, or in a column."""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from functools import partial
from typing import Any

import numpy as np

from runner.data.dataset import Dataset
from runner.data.given import count_rows
from runner.messages import InputError, Message, Private
from runner.splits.holdout import Division
from runner.splits.plan import EXCLUDED, TRAINS, Splits, check_size
from runner.splits.rows import Rows, source_table

Divider = Callable[[Rows], Iterable[Division]]


def needs_groups(splitter: Any) -> bool:
    routing = getattr(splitter, "get_metadata_routing", None)
    return bool(routing and hasattr(splitter, "split") and routing().consumes("split", ["groups"]))


def seed_splitter(splitter: Any, seed: int) -> None:
    """Give the seed to one that shuffles and has none of its own."""
    if getattr(splitter, "random_state", seed) is None and getattr(splitter, "shuffle", True):
        splitter.random_state = seed


def divider(splitter: Any, dataset: Dataset, seed: int) -> Divider:
    """The function that divides any of the Dataset's rows. Without a splitter, by its own folds.

    Fixed splits are cut down to the rows in hand, so that no test row takes part in them.
    """
    from sklearn.model_selection import PredefinedSplit

    if splitter is None:
        assert dataset.folds is not None
        return partial(_by_column, dataset.folds)
    if isinstance(splitter, PredefinedSplit):
        splitter = list(splitter.split())
    if not hasattr(splitter, "split"):
        size = len(dataset.source_rows) if dataset.given is None else count_rows(dataset.given)
        size = max(size, dataset.source_rows.max() + 1)
        return partial(_by_pairs, [_as_positions(pair, size) for pair in splitter], size, dataset)
    if dataset.groups is None and needs_groups(splitter):
        raise InputError(
            f"{type(splitter).__name__} needs groups. Pass groups=, or set dataset.group."
        )
    splitter = deepcopy(splitter)
    seed_splitter(splitter, seed)
    return partial(_by_splitter, splitter, dataset)


def _by_column(folds: np.ndarray, rows: Rows) -> Iterator[Division]:
    folds = folds[rows.positions]
    for fold in np.unique(folds[folds >= 0]):
        # In time, a fold is a period, and only the past predicts it.
        earlier = rows.times is None or rows.times < rows.times[folds == fold].min()
        yield np.flatnonzero((folds != fold) & earlier), np.flatnonzero(folds == fold)


def _as_positions(pair: Any, size: int) -> Division:
    try:
        train, held_out = (np.arange(size)[np.asarray(side)] for side in pair)
    except (IndexError, TypeError, ValueError):
        raise InputError(
            f"cv must be a splitter, or pairs (train, held_out) of positions below {size:,}."
        ) from None
    _refuse_overlap(train, held_out, size)
    return train, held_out


def _by_pairs(pairs: list[Division], size: int, dataset: Dataset, rows: Rows) -> Iterator[Division]:
    numbers = np.full(size, -1)
    numbers[dataset.source_rows[rows.positions]] = np.arange(len(rows))
    for train, held_out in ((numbers[train], numbers[held_out]) for train, held_out in pairs):
        yield train[train >= 0], held_out[held_out >= 0]


def _by_splitter(splitter: Any, dataset: Dataset, rows: Rows) -> Iterator[Division]:
    table = source_table(dataset, rows.positions)
    # Some splitters of scikit-learn warn of groups that they do not use.
    unwanted = type(splitter).__module__.startswith("sklearn.") and not needs_groups(splitter)
    groups = () if rows.groups is None or unwanted else (rows.groups,)
    try:
        yield from splitter.split(table, dataset.labels[rows.positions], *groups)
    except ValueError as error:
        opening = f"{type(splitter).__name__} cannot split these {len(rows):,} rows: "
        raise InputError(
            Message(opening, Private(error), " Change it, or hold fewer out.")
        ) from None


def runs_forward(divide: Divider, dataset: Dataset) -> bool:
    """Whether there are several splits, all of which predict later rows from earlier ones."""
    count = 0
    for count, (train, held_out) in enumerate(divide(Rows.of(dataset, False)), 1):  # noqa: B007
        if not (len(train) and len(held_out)) or np.max(train) >= np.min(held_out):
            return False
    return count > 1


def pack(divisions: Iterable[Division], rows: Rows) -> Splits:
    """In the plan's compact form, once each is known to leak nothing."""
    rounds: list[np.ndarray] = []
    spans = []
    sides = ((np.asarray(train), np.asarray(held_out)) for train, held_out in divisions)
    for split, (train, held_out) in enumerate(pair for pair in sides if min(map(len, pair))):
        _refuse_overlap(train, held_out, len(rows))
        _refuse_leaks(train, held_out, rows)
        if not (rounds and _fits_in(rounds[-1], train, held_out)):
            rounds.append(np.full(len(rows), EXCLUDED, np.int32))
            rounds[-1][train] = TRAINS
            check_size(len(rounds), len(rounds), len(rows))
        rounds[-1][held_out] = split
        spans.append((train.min(), train.max() + 1))
    if not rounds:
        raise InputError(
            "The given splits leave no training rows to validate on. Give at least two folds, or "
            "use split.test=0 if the test rows took theirs."
        )
    splits = Splits(np.array(rounds))
    return splits if rows.times is None else _as_periods(splits, np.array(spans))


def _fits_in(round_: np.ndarray, train: np.ndarray, held_out: np.ndarray) -> bool:
    usable = round_ != EXCLUDED
    same_rows = usable.sum() == len(train) + len(held_out) and usable[train].all()
    return bool(same_rows and (round_[held_out] == TRAINS).all())


def _as_periods(splits: Splits, spans: np.ndarray) -> Splits:
    """With spans, if each split trains on one stretch of rows and no row is held out twice."""
    stretches = (np.diff(spans).ravel() == splits.train_sizes).all()
    if not stretches or (splits.folds >= 0).sum(axis=0).max() > 1:
        return splits
    return Splits(np.maximum(splits.folds.max(axis=0, keepdims=True), TRAINS), spans)


def _refuse_overlap(train: np.ndarray, held_out: np.ndarray, size: int) -> None:
    if np.bincount(np.concatenate([train, held_out]), minlength=size).max() <= 1:
        return
    if shared := len(np.intersect1d(train, held_out)):
        raise InputError(
            f"A given split holds out {shared:,} rows that it also trains on, so its score would "
            "be too good. Give each split held-out rows apart from its training rows."
        )
    raise InputError("A given split lists a row twice, as a bootstrap does. List each row once.")


def _refuse_leaks(train: np.ndarray, held_out: np.ndarray, rows: Rows) -> None:
    if rows.groups is not None and np.isin(rows.groups[held_out], rows.groups[train]).any():
        raise InputError(
            "A given split has rows of one group on both sides, so its score would be too good. "
            "Use a splitter such as GroupKFold, or leave it out for grouped folds."
        )
    if rows.times is not None and rows.times[train].max() >= rows.times[held_out].min():
        raise InputError(
            "A given split trains on rows that are no earlier than those it predicts, and "
            "dataset.time is set. Leave it out for cv=time_series, which cuts between time points."
        )
