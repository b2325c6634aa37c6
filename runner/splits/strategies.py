"""Each strategy as a function from rows to splits, for all training rows or an outer fold's."""

import numpy as np

from runner.messages import InputError
from runner.splits.forward import equal_periods, forward_splits, last_period
from runner.splits.given import pack
from runner.splits.holdout import random_holdouts
from runner.splits.kfold import kfold
from runner.splits.leave_out import count_splits, every_split, sampled_splits
from runner.splits.plan import TRAINS, Splits, check_size
from runner.splits.resampling import Strategy
from runner.splits.rows import Rows


def make_splits(strategy: Strategy, rows: Rows) -> Splits:
    if rows.unit_count < 2:
        raise InputError(
            f"Validation needs at least 2 training {rows.unit_name}, and there is 1. Hold less "
            "out (split.test=0), or use more data."
        )
    if strategy.divide is not None:
        return pack(strategy.divide(rows), rows)
    if rows.times is not None:
        return _forward(strategy, rows, rows.times)
    match strategy.name:
        case "loo":
            return Splits(rows.units.astype(np.int32)[np.newaxis])
        case "lpo":
            return _leave_p_out(strategy, rows)
        case "holdout" | "shuffle":
            return _subsamples(strategy, rows)
        case _:
            return _kfolds(strategy, rows)


def _forward(strategy: Strategy, rows: Rows, times: np.ndarray) -> Splits:
    if strategy.name == "holdout":
        cuts = np.array([last_period(times, _validation_size(strategy, rows))])
    else:
        count = strategy.n_splits
        if strategy.shrinks:
            count = max(1, min(count, len(np.unique(times)) - 1))
        cuts = equal_periods(times, count, strategy.count_key)
    check_size(len(cuts), 1 if rows.groups is None else len(cuts), len(rows))
    return forward_splits(rows, cuts, strategy.gap, strategy.window)


def _kfolds(strategy: Strategy, rows: Rows) -> Splits:
    key, units = strategy.count_key, rows.unit_count
    count = min(strategy.n_splits, units) if strategy.shrinks else strategy.n_splits
    if count > units:
        raise InputError(
            f"{key}={count} is more than the {units:,} training {rows.unit_name} that there are "
            f"to split. Use {key}={units} or fewer."
        )
    if count == 1:
        raise InputError(f"{key}=1 is too few folds. Use 2 or more, or cv=holdout.")
    if strategy.repeats > 1 and not strategy.shuffle:
        raise InputError(
            f"cv.repeats={strategy.repeats} would repeat the same folds, since cv.shuffle=false. "
            "Leave one of the two out."
        )
    check_size(count * strategy.repeats, strategy.repeats, len(rows))
    random = np.random.RandomState(strategy.seed) if strategy.shuffle else None
    stratify = strategy.name == "stratified_kfold"
    rounds = [kfold(rows, count, stratify, random) + n * count for n in range(strategy.repeats)]
    return Splits(np.array(rounds))


def _validation_size(strategy: Strategy, rows: Rows) -> int:
    if not 0 < strategy.validation < len(rows):
        raise InputError(
            f"split.validation takes {strategy.validation:,} of the {len(rows):,} rows that are "
            f"left for training. Give it from 1 to {len(rows) - 1:,} rows, or lower split.test."
        )
    return strategy.validation


def _subsamples(strategy: Strategy, rows: Rows) -> Splits:
    size = _validation_size(strategy, rows)
    count = strategy.n_splits if strategy.name == "shuffle" else 1
    check_size(count, count, len(rows))
    folds = np.full((count, len(rows)), TRAINS, np.int32)
    holdouts = random_holdouts(rows, size, count, strategy.stratify, strategy.seed)
    for split, (_, held_out) in enumerate(holdouts):
        folds[split, held_out] = split
    return Splits(folds)


def check_p(p: int, rows: Rows) -> None:
    if p >= rows.unit_count:
        raise InputError(
            f"cv.p={p} leaves none of the {rows.unit_count:,} training {rows.unit_name} to train "
            f"on. Use cv.p={rows.unit_count - 1} or less."
        )


def _leave_p_out(strategy: Strategy, rows: Rows) -> Splits:
    units, p = rows.unit_count, strategy.p
    check_p(p, rows)
    count = int(min(count_splits(units, p), strategy.max_splits))
    check_size(count, count / (units // p), len(rows))
    sampled = count < count_splits(units, p)
    rounds = sampled_splits(units, p, count, strategy.seed) if sampled else every_split(units, p)
    return Splits(np.array([folds[rows.units] for folds in rounds]))
