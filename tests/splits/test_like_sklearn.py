"""For the same seed, the test split and the folds are scikit-learn's."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn import model_selection as sk

from runner.splits.kfold import kfold
from runner.splits.rows import Rows
from tests.splits.support import as_sets, pairs, planned, table

SPLITTERS = {
    "cv=auto": sk.StratifiedKFold(10, shuffle=True, random_state=3),
    "cv=kfold cv.n_splits=7": sk.KFold(7, shuffle=True, random_state=3),
    "cv=kfold cv.shuffle=false": sk.KFold(10),
    "cv=kfold cv.repeats=3": sk.RepeatedKFold(n_splits=10, n_repeats=3, random_state=3),
    "cv=stratified_kfold cv.shuffle=false": sk.StratifiedKFold(10),
    "cv=stratified_kfold cv.repeats=2": sk.RepeatedStratifiedKFold(
        n_splits=10, n_repeats=2, random_state=3
    ),
    "cv=holdout": sk.StratifiedShuffleSplit(1, test_size=12, random_state=3),
    "cv=shuffle split.validation=9": sk.StratifiedShuffleSplit(10, test_size=9, random_state=3),
    "cv=loo": sk.LeaveOneOut(),
    "cv=lpo cv.p=2": sk.LeavePOut(2),
}


@pytest.mark.parametrize("arguments", SPLITTERS)
def test_test_split_then_folds(arguments):
    frame = table(classes=3)
    plan = planned(frame, "seed=3", *arguments.split())
    train, test = sk.train_test_split(
        np.arange(60), test_size=0.2, stratify=frame.y, random_state=3
    )
    assert (plan.train.tolist(), plan.test.tolist()) == (train.tolist(), test.tolist())
    expected = SPLITTERS[arguments].split(train, frame.y[train])
    assert as_sets(pairs(plan)) == as_sets(expected, train)


@pytest.mark.parametrize(("classes", "arguments"), [(0, []), (2, ["split.stratify=false"])])
def test_unstratified_test_split(classes, arguments):
    plan = planned(table(classes=classes), "split=70-30", *arguments)
    _, test = sk.train_test_split(np.arange(60), test_size=0.3, random_state=0)
    assert plan.test.tolist() == test.tolist()


@pytest.mark.parametrize(
    ("arguments", "splitter"),
    [
        ("cv=kfold cv.n_splits=4", sk.GroupKFold(4, shuffle=True, random_state=0)),
        ("cv=kfold cv.n_splits=4 cv.shuffle=false", sk.GroupKFold(4)),
        ("cv.n_splits=4", sk.StratifiedGroupKFold(4, shuffle=True, random_state=0)),
        ("cv=loo", sk.LeaveOneGroupOut()),
        ("cv=lpo cv.p=2", sk.LeavePGroupsOut(2)),
        ("cv=shuffle split.stratify=false", sk.GroupShuffleSplit(10, random_state=0)),
    ],
)
def test_grouped_folds(arguments, splitter):
    frame = table(subject=np.arange(60) // 6)
    plan = planned(frame, "dataset.group=subject", "split.test=0", *arguments.split())
    assert as_sets(pairs(plan)) == as_sets(splitter.split(frame, frame.y, frame.subject))


@pytest.mark.parametrize(("gap", "window"), [(0, None), (3, None), (2, 7)])
def test_time_series_in_row_order(gap, window):
    settings = [f"cv.gap={gap}", f"cv.window={window or 'null'}"]
    plan = planned(table(), "cv=time_series", "cv.n_splits=4", *settings)
    assert plan.test.tolist() == list(range(48, 60))
    expected = sk.TimeSeriesSplit(4, gap=gap, max_train_size=window).split(np.arange(48 - gap))
    assert as_sets(pairs(plan)) == as_sets(expected)


def test_nested_folds():
    frame = table()
    plan = planned(frame, "split.test=0", "cv.n_splits=3", "nested=4")
    outer = list(sk.StratifiedKFold(4, shuffle=True, random_state=0).split(frame, frame.y))
    assert as_sets(pairs(plan, [fold.split for fold in plan.outer])) == as_sets(outer)
    for fold, (train, _) in zip(plan.outer, outer, strict=True):
        inner = sk.StratifiedKFold(3, shuffle=True, random_state=0).split(train, frame.y[train])
        assert as_sets(pairs(plan, fold.inner)) == as_sets(inner, train)


@pytest.mark.filterwarnings("ignore:The least populated class")
@settings(deadline=None, derandomize=True, database=None)
@given(st.lists(st.integers(0, 6), min_size=6, max_size=50), st.integers(2, 5), st.integers(0, 99))
def test_stratified_folds_with_any_class_sizes(labels, count, seed):
    y = np.array(labels)
    assume(np.bincount(y).max() >= count)
    folds = kfold(
        Rows(y, True, None, None, np.arange(len(y))), count, True, np.random.RandomState(seed)
    )
    expected = sk.StratifiedKFold(count, shuffle=True, random_state=seed).split(y, y)
    for number, (_, held_out) in enumerate(expected):
        assert np.flatnonzero(folds == number).tolist() == held_out.tolist()
