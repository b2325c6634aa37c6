"""Sizes, bindings and refusals of the split plan."""

import numpy as np
import pandas as pd
import pytest

from runner.config.compose import load_config
from runner.learners.neighbours import tie_order
from runner.messages import InputError
from runner.prepare.job import prepare, read_dataset, strategy_of
from runner.splits.describe import describe
from runner.splits.make import make_plan
from tests.splits.support import as_sets, message, pairs, planned, table
from tests.support import quick

STRATEGIES = ["auto", "holdout", "kfold", "stratified_kfold", "shuffle", "loo", "lpo"]


def hourly(hours=120, **columns):
    return table(hours, when=pd.date_range("2024-03-01", periods=hours, freq="h"), **columns)


@pytest.mark.parametrize(
    ("rows", "preset", "sizes"),
    [
        (150, "60-20-20", (90, 30, 30)),
        (150, "80-10-10", (120, 15, 15)),
        (1000, "98-1-1", (980, 10, 10)),
        (1000, "auto", (720, 80, 200)),
        (100_000, "auto", (80_000, 10_000, 10_000)),
        (1_000_000, "auto", (980_000, 10_000, 10_000)),
    ],
)
def test_presets_are_shares_of_all_rows(rows, preset, sizes):
    plan = planned(table(rows, classes=0), f"split={preset}")
    assert (*map(len, pairs(plan)[0]), len(plan.test)) == sizes


@pytest.mark.parametrize("cv", STRATEGIES)
def test_groups_bind_the_test_split_the_folds_and_the_inner_folds(cv):
    subject = np.random.default_rng(1).integers(30, size=150)
    plan = planned(table(150, subject=subject), "dataset.group=subject", f"cv={cv}", "nested=3")
    for train, held_out in [(plan.train, plan.test), *pairs(plan, range(len(plan.splits)))]:
        assert len(held_out) and not set(subject[train]) & set(subject[held_out])


@pytest.mark.parametrize("cv", [*STRATEGIES, "time_series"])
def test_inner_folds_stay_inside_their_outer_training_rows(cv):
    plan = planned(table(40), f"cv={cv}", "nested=2")
    assert len(plan.outer) == 2
    for fold in plan.outer:
        [(outer_train, _)] = as_sets(pairs(plan, [fold.split]))
        inner = as_sets(pairs(plan, fold.inner))
        assert inner and all(train | held_out <= outer_train for train, held_out in inner)


def test_nesting_changes_neither_the_main_splits_nor_the_fingerprint():
    plain, nested, other = (planned(table(), key) for key in ("nested=0", "nested=3", "seed=1"))
    assert as_sets(pairs(plain)) == as_sets(pairs(nested))
    assert plain.fingerprint == nested.fingerprint != other.fingerprint


def test_grouped_test_split_has_its_share_of_rows_and_of_a_rare_class():
    subject = np.arange(50).repeat(np.arange(50) % 5 + 1)
    frame = table(len(subject), subject=subject, y=(subject % 10 == 2).astype(int))
    for seed in range(5):
        plan = planned(frame, "dataset.group=subject", f"seed={seed}")
        assert abs(len(plan.test) - 30) <= 2
        assert frame.y[plan.test].sum() == 3


def test_many_groups_are_dealt_evenly():
    subject = np.arange(3000) // 2
    frame = table(3000, subject=subject, y=(subject % 10 == 0).astype(int))
    for train, held_out in pairs(planned(frame, "dataset.group=subject", "split.test=0")):
        assert (len(held_out), frame.y[held_out].sum()) == (300, 30)
        assert not set(subject[train]) & set(subject[held_out])


def test_numeric_targets_are_stratified_by_quantile():
    frame = table(200, classes=0)
    plan = planned(frame, "cv=stratified_kfold", "split.test=0")
    deciles = pd.qcut(frame.y, 10, labels=False).to_numpy()
    assert all(np.bincount(deciles[held_out]).tolist() == [2] * 10 for _, held_out in pairs(plan))


def test_a_class_of_one_row_stays_in_training():
    plan = planned(table(41, y=["a"] * 20 + ["b"] * 20 + ["lone"]))
    assert 40 in plan.train
    assert "lone" in message(plan, "class_missing")
    assert "lone" in message(plan, "class_untested")


def test_auto_makes_fewer_folds_for_few_groups():
    plan = planned(table(subject=np.arange(60) // 10), "dataset.group=subject")
    assert len(plan.main) == 5
    assert "too few groups" in message(plan, "fewer_folds")


def test_durations_follow_the_clock_not_the_rows():
    frame = hourly().drop(index=range(70, 75)).reset_index(drop=True)
    plan = planned(frame, "dataset.time=when", "cv.n_splits=3", "cv.gap=6h", "cv.window=12h")
    hour = pd.Timedelta("1h")
    assert frame.when[plan.test].min() - frame.when[plan.train].max() == 7 * hour
    for train, held_out in pairs(plan):
        before = frame.when[frame.when < frame.when[held_out].min() - 6 * hour]
        assert train.tolist() == before.index[before > before.max() - 12 * hour].tolist()


def test_time_holdout_is_the_period_before_the_test_period():
    plan = planned(hourly(100), "dataset.time=when", "split=60-20-20")
    assert as_sets(pairs(plan)) == [(set(range(60)), set(range(60, 80)))]


def test_groups_and_time_bind_together():
    patient = np.arange(120) // 7
    frame = hourly(patient=patient)
    plan = planned(frame, "dataset.time=when", "dataset.group=patient", "cv.n_splits=2", "nested=2")
    for train, held_out in [(plan.train, plan.test), *pairs(plan, range(len(plan.splits)))]:
        assert train.max() < held_out.min()
        assert not set(patient[train]) & set(patient[held_out])


def test_a_test_file_is_the_test_set_and_its_groups_leave_training(tmp_path):
    frame = table(100, subject=np.arange(100) // 4)
    frame[:82].to_csv("train.csv", index=False)
    frame[82:].to_csv("test.csv", index=False)
    files = ["dataset.path=train.csv", "dataset.test_path=test.csv"]
    plan = planned(None, *files, "dataset.group=subject")
    assert (plan.train.tolist(), plan.test.tolist()) == (list(range(80)), list(range(82, 100)))
    assert message(plan, "groups_in_test").startswith("2 rows")


def test_twins_that_are_kept_apart_are_noticed():
    frame = pd.concat([table(40)] * 3, ignore_index=True)
    for arguments in ([], ["split.test=0"]):
        plan = planned(frame, "dataset.duplicates=keep", *arguments)
        assert "identical row in training" in message(plan, "twins_across_splits")
    assert not planned(frame).notices


def test_rank_is_a_seeded_shuffle_or_file_order():
    def rows_in_tie_order(ties):
        job = prepare(load_config(["dataset.target=y", f"ties={ties}"]), table())
        order = tie_order(job.grid.learners[0], job.dataset, job.plan.rows(job.dataset))
        return job.plan.train[order].tolist()

    first, shuffled = rows_in_tie_order("first"), rows_in_tie_order("random")
    assert first == sorted(shuffled)
    assert shuffled == rows_in_tie_order("random") != first


def test_description_of_each_side():
    config = load_config(["dataset.target=y", "dataset.time=when", "cv.n_splits=3"])
    dataset = read_dataset(config, hourly(y=["up", "down"] * 60))
    test, *folds = describe(dataset, make_plan(strategy_of(config, dataset), dataset))
    assert (test.held_out.rows, test.held_out.classes) == (24, {"down": 12, "up": 12})
    assert test.held_out.dates == ("2024-03-05 00:00:00", "2024-03-05 23:00:00")
    assert [fold.train.rows for fold in folds] == [24, 48, 72]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("cv=kfold cv.n_splits=97", "cv.n_splits=96 or fewer"),
        ("cv=kfold dataset.group=store", "2 training groups"),
        ("nested=97", "nested=96 or fewer"),
        ("cv=kfold cv.n_splits=90 nested=2", "Inside an outer fold"),
        ("cv=lpo cv.p=96", "cv.p=95 or less"),
        ("cv=kfold cv.repeats=20000", "too many"),
        ("cv=kfold cv.repeats=2 cv.shuffle=false", "cv.shuffle=false"),
        ("split.test=119", "too few"),
        ("split.validation=96", "from 1 to 95 rows"),
        ("dataset.time=when cv=kfold", "cv=time_series"),
        ("dataset.time=when cv.gap=4d", "cv.gap"),
        ("dataset.time=when cv.gap=soon", "cv.gap"),
        ("dataset.time=when cv.repeats=2", "cv.repeats"),
        ("dataset.time=when dataset.group=store", "leave dataset.group out"),
        ("cv=time_series cv.gap=2h", "needs dates"),
        ("cv.gap=3", "cv.gap"),
    ],
)
def test_refusals(arguments, words):
    with pytest.raises(InputError, match=words):
        planned(hourly(store=np.arange(120) % 3), *arguments.split())


def test_fewer_forward_folds_are_counted_rightly_with_groups():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"t": np.arange(40) // 10, "g": np.arange(40) // 2})
    frame = frame.assign(x=random.random(40), y=random.random(40))
    settings = "dataset.target=y", "dataset.time=t", "dataset.group=g", "split.test=0", "k_grid=1"
    notices = {each.code: each.message for each in quick(*settings, data=frame).info.notices}
    assert notices["fewer_folds"].endswith("so there are 3.")


def test_the_training_sample_of_a_small_table_leaves_few_rows_out():
    x = np.random.default_rng(0).random((1200, 2))
    plan = prepare(load_config(["split.test=0"]), (x, x.sum(axis=1))).plan
    assert len(np.unique(np.concatenate([*plan.training_sample.values()]))) > 1000
