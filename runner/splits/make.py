"""From a strategy and a Dataset to the plan: the test rows first, then the splits of the rest."""

import hashlib
from dataclasses import replace

import numpy as np

from runner.data.dataset import Dataset
from runner.messages import InputError, Notice
from runner.splits.checks import plan_notices
from runner.splits.forward import apart, last_period, training_spans
from runner.splits.holdout import Division, random_holdouts
from runner.splits.leave_out import count_in_words, count_splits
from runner.splits.nested import nest
from runner.splits.plan import Plan, Splits
from runner.splits.resampling import Strategy
from runner.splits.rows import Rows
from runner.splits.strategies import check_p, make_splits


def make_plan(strategy: Strategy, dataset: Dataset, closed_form: bool = False) -> Plan:
    """`closed_form` says that an engine derives leave-p-out from the splits of leave-one-out."""
    rows = Rows.of(dataset, strategy.forward)
    train, test = _train_and_test(strategy, dataset, rows)
    rows = rows.take(train)
    if closed_form:
        check_p(strategy.p, rows)
    main = make_splits(replace(strategy, name="loo") if closed_form else strategy, rows)
    splits, outer = nest(main, strategy, rows) if strategy.nested else (main, ())
    leave_p = strategy.p if closed_form else None
    plan = Plan(
        train=train,
        test=test,
        splits=splits,
        main=range(len(main)),
        outer=outer,
        strategy=strategy.name,
        description=_description(strategy, dataset, rows, main, closed_form),
        leave_p=leave_p,
        fingerprint=_fingerprint(dataset, train, test, main, leave_p),
        notices=() if closed_form else _count_notices(strategy, rows, main),
        forward=strategy.forward,
        y=dataset.y,
    )
    return replace(plan, notices=plan.notices + plan_notices(dataset, plan, main))


def _train_and_test(strategy: Strategy, dataset: Dataset, rows: Rows) -> Division:
    everything = rows.positions
    if dataset.given_test is not None:
        test = everything[dataset.given_test]
        return apart(everything[~dataset.given_test], test, rows.groups), test
    if not strategy.test:
        return everything, everything[:0]
    if rows.times is not None:
        cut = last_period(rows.times, strategy.test)
        gap = getattr(strategy.splitter, "gap", strategy.gap)  # as TimeSeriesSplit has one
        [[_, stop]] = training_spans(rows.times, np.array([cut]), gap, None)
        return apart(everything[:stop], everything[cut:], rows.groups), everything[cut:]
    if rows.unit_count < 3 and rows.groups is not None:
        raise InputError(
            f"Testing, validating and training need a group each, and {dataset.grouped_by} makes "
            f"{rows.unit_count}. Check dataset.group, or use split.test=0."
        )
    train, test = next(random_holdouts(rows, strategy.test, 1, strategy.stratify, strategy.seed))
    # A user's splitter may count on the order of the rows.
    return train if strategy.divide is None else np.sort(train), test


def _fingerprint(
    dataset: Dataset, train: np.ndarray, test: np.ndarray, main: Splits, leave_p: int | None
) -> str:
    digest = hashlib.sha256(f"{len(train)} {len(test)} {leave_p}".encode())
    for part in (dataset.source_rows[train], dataset.source_rows[test], main.folds, main.spans):
        if part is not None:
            digest.update(np.ascontiguousarray(part, dtype="<i4").data)
    return digest.hexdigest()[:16]


def _description(
    strategy: Strategy, dataset: Dataset, rows: Rows, main: Splits, closed_form: bool
) -> str:
    words = [_headline(strategy, rows, main, closed_form)]
    if strategy.name == "stratified_kfold":
        words.append("stratified" if rows.has_classes else "stratified by quantile")
    if strategy.name.endswith("kfold") and not strategy.shuffle:
        words.append("unshuffled")
    if rows.times is not None:
        words.append("forward in time" if dataset.times is not None else "forward in row order")
        words += [
            f"{key} {value}" for key in ("gap", "window") if (value := getattr(strategy, key))
        ]
    elif strategy.name in ("holdout", "shuffle") and strategy.stratify and rows.has_classes:
        words.append("stratified")
    if rows.groups is not None:
        words.append(f"grouped by {dataset.grouped_by}")
    return ", ".join(words)


def _headline(strategy: Strategy, rows: Rows, main: Splits, closed_form: bool) -> str:
    match strategy.name:
        case "given":
            name = f"{len(main):,} given split{'s' * (len(main) > 1)}"
            is_splitter = hasattr(strategy.splitter, "split")
            return f"{name} ({type(strategy.splitter).__name__})" if is_splitter else name
        case "holdout":
            return f"hold-out of {len(main.pair_rows):,} rows"
        case "shuffle":
            return f"{len(main):,} random subsamples"
        case "loo":
            return "leave-one-out" if rows.groups is None else "leave-one-group-out"
        case "lpo":
            name = f"leave-{strategy.p}-{'' if rows.groups is None else 'groups-'}out"
            sampled = not closed_form and count_splits(rows.unit_count, strategy.p) > len(main)
            part = f"a sample of {len(main):,} of" if sampled else "every one of"
            end = " in closed form" if closed_form else ""
            return f"{name}, {part} {count_in_words(rows.unit_count, strategy.p)} splits{end}"
        case "time_series":
            return f"{len(main):,} {'sliding' if strategy.window else 'expanding'} splits"
        case _:
            folds = f"{len(main) // strategy.repeats:,}-fold"
            return folds if strategy.repeats == 1 else f"{strategy.repeats} x {folds}"


def _count_notices(strategy: Strategy, rows: Rows, main: Splits) -> tuple[Notice, ...]:
    if strategy.name == "lpo" and count_splits(rows.unit_count, strategy.p) > len(main):
        message = (
            f"The scores come from a seeded sample of {len(main):,} (cv.max_splits) of the "
            f"{count_in_words(rows.unit_count, strategy.p)} leave-{strategy.p}-out splits."
        )
        return (Notice("sampled_splits", message),)
    too_few = len(main) < strategy.n_splits * strategy.repeats
    if too_few and strategy.shrinks and strategy.name != "holdout":
        what = rows.unit_name if rows.times is None else "time points"
        message = f"There are too few {what} for {strategy.n_splits} folds, so there are "
        return (Notice("fewer_folds", f"{message}{len(main) // strategy.repeats}."),)
    return ()
