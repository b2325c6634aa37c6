"""What the real folds show before anything is fitted."""

from collections.abc import Iterator

import numpy as np

from runner.data.dataset import Dataset
from runner.messages import Notice
from runner.splits.plan import EXCLUDED, Plan, Splits

DUPLICATE_SHARE = 0.02  # below this, duplicates cannot move a score by much
_NAMES_SHOWN = 3


def plan_notices(dataset: Dataset, plan: Plan, main: Splits) -> tuple[Notice, ...]:
    return (
        *_missing_classes(dataset, plan, main),
        *_one_sided_classes(dataset, plan),
        *_duplicates(dataset, plan, main),
        *_shared_groups(dataset, plan),
        *_early_test_rows(dataset, plan),
    )


def _named(classes: np.ndarray) -> str:
    names = ", ".join(map(str, classes[:_NAMES_SHOWN]))
    more = f" and {len(classes) - _NAMES_SHOWN:,} more" if len(classes) > _NAMES_SHOWN else ""
    return f"class {names}" if len(classes) == 1 else f"classes {names}{more}"


def _missing_classes(dataset: Dataset, plan: Plan, main: Splits) -> Iterator[Notice]:
    if dataset.classes is None:
        return
    y = dataset.y[plan.train]
    lacking = ~_found_in_training(y, main)
    if not lacking.any():
        return
    classes = np.array(dataset.class_names)[np.unique(y[main.pair_rows[lacking]])]
    folds = len(np.unique(main.pair_splits[lacking]))
    yield Notice(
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


def _one_sided_classes(dataset: Dataset, plan: Plan) -> Iterator[Notice]:
    if dataset.classes is None or not len(plan.test):
        return
    names = np.array(dataset.class_names)
    trained, tested = (
        np.bincount(dataset.y[r], None, len(names)) > 0 for r in (plan.train, plan.test)
    )
    if len(classes := names[tested & ~trained]):
        message = f"Only test rows have {_named(classes)}, so those rows are always missed."
        yield Notice("class_missing", message)
    if len(classes := names[trained & ~tested]):
        message = f"No test row has {_named(classes)}, so the test score leaves that out."
        yield Notice("class_untested", message)


def _duplicates(dataset: Dataset, plan: Plan, main: Splits) -> Iterator[Notice]:
    if dataset.duplicates is None:
        return
    trained = dataset.duplicates[plan.train]
    if len(plan.test):
        side, copies = "test", np.isin(dataset.duplicates[plan.test], trained)
    else:
        one_round = main.only(np.flatnonzero(main.rounds == 0).tolist())  # repeats show no more
        side, copies = "held-out", _found_in_training(trained, one_round)
    if copies.mean() < DUPLICATE_SHARE or copies.sum() < 3:
        return
    yield Notice(
        "twins_across_splits",
        f"{copies.mean():.0%} of the {side} rows have an identical row in training. If those are "
        "copies and not coincidences, the scores are too good: use dataset.duplicates=group.",
    )


def _shared_groups(dataset: Dataset, plan: Plan) -> Iterator[Notice]:
    if dataset.groups is None:
        return
    if shared := np.isin(dataset.groups, dataset.groups[plan.test]).sum() - len(plan.test):
        yield Notice(
            "groups_in_test",
            f"{shared:,} rows are left out of training, since the test rows have their group "
            f"({dataset.grouped_by}) too.",
        )


def _early_test_rows(dataset: Dataset, plan: Plan) -> Iterator[Notice]:
    if dataset.times is None:
        return
    if early := (dataset.times[plan.test] <= dataset.times[plan.train[-1]]).sum():
        yield Notice(
            "test_not_later",
            f"{early:,} rows of the test file are no later than the last training row, so the test "
            "score is not that of a forecast.",
        )
