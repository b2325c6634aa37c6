"""Nested cross-validation, as more splits in the same plan."""

import math
from dataclasses import replace

import numpy as np

from runner.messages import InputError
from runner.splits.plan import EXCLUDED, OuterFold, Splits
from runner.splits.rows import Rows
from runner.splits.strategies import Strategy, check_size, make_splits


def nest(
    main: Splits, strategy: Strategy, rows: Rows, count: int
) -> tuple[Splits, tuple[OuterFold, ...]]:
    """The main splits, then `count` outer ones, then the strategy inside each of those."""
    check_size(count, len(main.folds) * (count + 1), len(rows))
    outer = make_splits(_outer_strategy(strategy, rows, count), rows)
    parts = [main, _embedded(outer, np.arange(len(rows)), len(rows), len(main))]
    folds, first = [], len(main) + count
    for split in range(count):
        train = outer.train(split)
        inner = _inner(strategy, rows, train, count)
        parts.append(_embedded(inner, train, len(rows), first))
        folds.append(OuterFold(len(main) + split, range(first, first + len(inner))))
        first += len(inner)
    spans = [part.spans for part in parts if part.spans is not None]
    splits = Splits(np.vstack([part.folds for part in parts]), np.vstack(spans) if spans else None)
    return splits, tuple(folds)


def _outer_strategy(strategy: Strategy, rows: Rows, count: int) -> Strategy:
    name = strategy.cv.name
    if rows.times is not None:
        name = "time_series"
    elif name not in ("kfold", "stratified_kfold"):
        name = "stratified_kfold" if rows.has_classes else "kfold"
    cv = strategy.cv.model_copy(update={"name": name, "n_splits": count, "repeats": 1})
    return replace(strategy, cv=cv, shrinks=False, count_key="nested")


def _inner(strategy: Strategy, rows: Rows, train: np.ndarray, count: int) -> Splits:
    validation = math.ceil(strategy.validation * len(train) / len(rows))
    try:
        return make_splits(replace(strategy, validation=validation), rows.take(train))
    except InputError as error:
        raise InputError(f"Inside an outer fold of nested={count}: {error}") from error


def _embedded(splits: Splits, rows: np.ndarray, total: int, first: int) -> Splits:
    """Splits of some `rows`, as splits of all rows that are numbered from `first`."""
    folds = np.full((len(splits.folds), total), EXCLUDED, np.int32)
    folds[:, rows] = np.where(splits.folds >= 0, splits.folds + first, splits.folds)
    return Splits(folds, None if splits.spans is None else splits.spans + rows[0])
