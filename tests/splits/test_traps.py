"""Splits that give a wrong number unless the runner takes care."""

import numpy as np
import pandas as pd
import pytest

from runner.messages import InputError
from tests.splits.support import as_sets, message, pairs, planned, table
from tests.support import means, quick


def test_sorted_classes_are_shuffled_or_named():
    iris = ["dataset=iris", "cv=kfold", "cv.n_splits=3", "split.test=0", "k_grid=5"]
    assert means(quick(*iris))[0] > 0.9
    unshuffled = quick(*iris, "cv.shuffle=false")
    assert means(unshuffled) == [0]
    assert any("setosa" in notice["message"] for notice in unshuffled.summary["notices"])


def test_a_subject_is_not_recognised_by_its_other_rows():
    random = np.random.default_rng(0)
    subject = np.arange(150).repeat(4)
    frame = pd.DataFrame(random.normal(size=(150, 5))[subject] + random.normal(0, 0.05, (600, 5)))
    frame = frame.add_prefix("x").assign(y=random.integers(2, size=150)[subject])
    job = ["dataset.target=y", "k_grid=3", "scoring=roc_auc"]
    assert means(quick(*job, data=frame), "roc_auc")[0] > 0.9
    result = quick(*job, "dataset.group=subject", "nested=3", data=frame.assign(subject=subject))
    assert means(result, "roc_auc")[0] == pytest.approx(0.5, abs=0.15)
    assert result.summary["nested"]["roc_auc"]["mean"] == pytest.approx(0.5, abs=0.15)
    assert "subject" not in result.summary["features"]


def test_stratified_group_folds_are_never_empty():
    subject = np.arange(5).repeat([8, 6, 4, 14, 8])
    frame = table(40, subject=subject, y=np.array([1, 0, 0, 1, 1])[subject])
    for shuffle in ("true", "false"):
        folds = ["cv=stratified_kfold", "cv.n_splits=5", f"cv.shuffle={shuffle}"]
        plan = planned(frame, "dataset.group=subject", "split.test=0", *folds)
        assert sorted(len(held_out) for _, held_out in pairs(plan)) == [4, 6, 8, 8, 14]


def test_rows_sorted_by_store_are_cut_between_hours():
    hour = np.tile(np.arange(10), 3)
    frame = table(30, hour=hour)
    result = quick("dataset.target=y", "dataset.time=hour", "cv.n_splits=3", data=frame)
    assert set(hour[result.test_rows]) == {8, 9}
    spans = [(hour[train].max(), hour[held].min(), len(held)) for train, held in result.splits()]
    assert spans == [(1, 2, 6), (3, 4, 6), (5, 6, 6)]


def test_a_random_walk_is_forecast_not_interpolated():
    walk = np.random.default_rng(0).normal(size=1000).cumsum()
    data, job = (np.sqrt(np.arange(1000.0))[:, None], walk), ["k_grid=3", "scoring=mae"]
    forward = quick(*job, "cv=time_series", "cv.gap=5", data=data)
    assert means(forward, "mae")[0] > 4 * means(quick(*job, data=data), "mae")[0]
    assert list(forward.test_rows) == list(range(800, 1000))
    assert forward.summary["rows"]["train"] == 795


def test_copies_stay_together():
    frame = pd.concat([table(100)] * 3, ignore_index=True)
    job = ["dataset.target=y", "k_grid=1"]
    assert means(quick(*job, "dataset.duplicates=keep", data=frame))[0] > 0.9
    assert means(quick(*job, data=frame))[0] == pytest.approx(0.5, abs=0.15)


def test_leave_three_out_is_counted_and_sampled():
    plan = planned(table(569), "cv=lpo", "cv.p=3", "split.test=0")
    assert "30,541,644" in message(plan, "sampled_splits")
    assert "a sample of 10,000" in plan.description
    held_out = plan.splits.pair_rows.reshape(10_000, 3)
    assert len(np.unique(held_out, axis=0)) == 10_000
    assert np.ptp(np.bincount(held_out.ravel())) <= 4
    assert len(plan.splits.folds) < 60


def test_a_sample_of_nearly_all_splits_has_no_repeats():
    plan = planned(table(12), "cv=lpo", "cv.p=2", "cv.max_splits=65", "split.test=0")
    assert len({frozenset(held_out) for _, held_out in as_sets(pairs(plan))}) == 65


def test_a_bundled_sets_own_time_column_takes_a_gap():
    result = quick("dataset=series", "split=60-20-20", "cv.gap=24h", "k_grid=3")
    [(train, held_out)] = result.splits()
    assert held_out.min() - train.max() == 25


def test_a_window_of_6m_is_not_taken_for_minutes():
    with pytest.raises(InputError, match="minutes or months"):
        quick("dataset=series", "cv.window=6m")
