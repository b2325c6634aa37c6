"""What the real folds show before anything is fitted."""

import numpy as np

from runner.data.dataset import Dataset
from runner.messages import Notice
from runner.splits.plan import EXCLUDED, Plan, Splits

DUPLICATE_SHARE = 0.02  # below this, duplicates cannot move a score by much
_NAMES_SHOWN = 3


def plan_notices(dataset: Dataset, plan: Plan, main: Splits) -> tuple[Notice, ...]:
    found = (
        _missing_classes(dataset, plan, main),
        _untrained_classes(dataset, plan),
        _untested_classes(dataset, plan),
        _duplicates(dataset, plan, main),
        _shared_groups(dataset, plan),
        _early_test_rows(dataset, plan),
    )
    return tuple(notice for notice in found if notice)


def _named(classes: np.ndarray) -> str:
    names = ", ".join(map(str, classes[:_NAMES_SHOWN]))
    more = f" and {len(classes) - _NAMES_SHOWN:,} more" if len(classes) > _NAMES_SHOWN else ""
    return f"class {names}" if len(classes) == 1 else f"classes {names}{more}"


def _missing_classes(dataset: Dataset, plan: Plan, main: Splits) -> Notice | None:
    if dataset.classes is None:
        return None
    y = dataset.y[plan.train]
    lacking = ~_found_in_training(y, main)
    if not lacking.any():
        return None
    classes = np.array(dataset.class_names)[np.unique(y[main.pair_rows[lacking]])]
    folds = len(np.unique(main.pair_splits[lacking]))
    return Notice(
        "class_missing",
        f"{folds:,} of {len(main):,} training folds lack a class that they are asked to predict "
        f"({_named(classes)}), so those rows are always missed.",
    )


def _found_in_training(codes: np.ndarray, splits: Splits) -> np.ndarray:
    """For each pair, whether the split trains on a row with the held-out row's code."""
    if splits.spans is not None or (splits.folds == EXCLUDED).any():
        each = range(len(splits))
        return np.concatenate(
            [np.isin(codes[splits.held_out(s)], codes[splits.train(s)]) for s in each]
        )
    totals = np.bincount(codes)
    found = np.ones(len(splits.pair_rows), dtype=bool)
    rare = totals <= np.diff(splits.offsets).max()  # no split can hold out all rows of the others
    if rare.any():
        pairs = np.flatnonzero(rare[codes][splits.pair_rows])
        held = codes[splits.pair_rows[pairs]]
        cells = splits.pair_splits[pairs].astype(np.int64) * len(totals) + held
        _, cell, counts = np.unique(cells, return_inverse=True, return_counts=True)
        found[pairs] = counts[cell] < totals[held]
    return found


def _only_in(dataset: Dataset, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    if dataset.classes is None or not len(rows) or not len(others):
        return np.array([])
    here, there = (
        np.bincount(dataset.y[r], minlength=len(dataset.classes)) for r in (rows, others)
    )
    return np.array(dataset.class_names)[(here > 0) & (there == 0)]


def _untrained_classes(dataset: Dataset, plan: Plan) -> Notice | None:
    if not len(classes := _only_in(dataset, plan.test, plan.train)):
        return None
    message = f"Only test rows have {_named(classes)}, so those rows are always missed."
    return Notice("class_missing", message)


def _untested_classes(dataset: Dataset, plan: Plan) -> Notice | None:
    if not len(classes := _only_in(dataset, plan.train, plan.test)):
        return None
    message = f"No test row has {_named(classes)}, so the test score leaves that out."
    return Notice("class_untested", message)


def _duplicates(dataset: Dataset, plan: Plan, main: Splits) -> Notice | None:
    if dataset.duplicates is None:
        return None
    trained = dataset.duplicates[plan.train]
    if len(plan.test):
        side, copies = "test", np.isin(dataset.duplicates[plan.test], trained)
    else:
        one_round = main.only(np.flatnonzero(main.rounds == 0).tolist())  # repeats show no more
        side, copies = "held-out", _found_in_training(trained, one_round)
    if copies.mean() < DUPLICATE_SHARE or copies.sum() < 3:
        return None
    return Notice(
        "twins_across_splits",
        f"{copies.mean():.0%} of the {side} rows have an identical row in training. If those are "
        "copies and not coincidences, the scores are too good: use dataset.duplicates=group.",
    )


def _shared_groups(dataset: Dataset, plan: Plan) -> Notice | None:
    if dataset.groups is None:
        return None
    shared = np.isin(dataset.groups, dataset.groups[plan.test]).sum() - len(plan.test)
    if not shared:
        return None
    return Notice(
        "groups_in_test",
        f"{shared:,} rows are left out of training, since the test rows have their group "
        f"({dataset.grouped_by}) too.",
    )


def _early_test_rows(dataset: Dataset, plan: Plan) -> Notice | None:
    if dataset.times is None:
        return None
    early = (dataset.times[plan.test] <= dataset.times[plan.train[-1]]).sum()
    if not early:
        return None
    return Notice(
        "test_not_later",
        f"{early:,} rows of the test file are no later than the last training row, so the test "
        "score is not that of a forecast.",
    )
