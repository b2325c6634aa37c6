"""Nested cross-validation, as more splits in the same plan."""

import math
from dataclasses import replace

import numpy as np

from runner.messages import InputError, Message
from runner.splits.plan import EXCLUDED, OuterFold, Splits, check_size
from runner.splits.resampling import Strategy
from runner.splits.rows import Rows
from runner.splits.strategies import make_splits


def nest(main: Splits, strategy: Strategy, rows: Rows) -> tuple[Splits, tuple[OuterFold, ...]]:
    """The main splits, then the outer ones, then the strategy inside each of those."""
    count = strategy.nested
    check_size(count, len(main.folds) * (count + 1), len(rows))
    outer = make_splits(_outer_strategy(strategy, rows, count), rows)
    every, trains = np.arange(len(rows)), [outer.train(split) for split in range(count)]
    parts = [main, outer, *(_inner(strategy, rows, train, count) for train in trains)]
    if any(part.spans is None for part in parts):
        parts = [part.without_spans() for part in parts]
    firsts = np.cumsum([0, *map(len, parts)]).tolist()
    parts = [
        _embedded(part, own, len(rows), first)
        for part, own, first in zip(parts, [every, every, *trains], firsts, strict=False)
    ]
    folds = [OuterFold(len(main) + n, range(*firsts[n + 2 : n + 4])) for n in range(count)]
    spans = [part.spans for part in parts if part.spans is not None]
    splits = Splits(np.vstack([part.folds for part in parts]), np.vstack(spans) if spans else None)
    return splits, tuple(folds)


def _outer_strategy(strategy: Strategy, rows: Rows, count: int) -> Strategy:
    name = strategy.name
    if rows.times is not None:
        name = "time_series"
    elif name not in ("kfold", "stratified_kfold"):
        name = "stratified_kfold" if rows.has_classes else "kfold"
    outer = replace(strategy, name=name, n_splits=count, repeats=1, divide=None)
    return replace(outer, shrinks=False, count_key="nested")


def _inner(strategy: Strategy, rows: Rows, train: np.ndarray, count: int) -> Splits:
    validation = math.ceil(strategy.validation * len(train) / len(rows))
    try:
        return make_splits(replace(strategy, validation=validation), rows.take(train))
    except InputError as error:
        raise InputError(Message(f"Inside an outer fold of nested={count}: ", error)) from error


def _embedded(splits: Splits, rows: np.ndarray, total: int, first: int) -> Splits:
    """Splits of some `rows`, as splits of all rows that are numbered from `first`."""
    folds = np.full((len(splits.folds), total), EXCLUDED, np.int32)
    folds[:, rows] = np.where(splits.folds >= 0, splits.folds + first, splits.folds)
    return Splits(folds, None if splits.spans is None else splits.spans + rows[0])
