from itertools import pairwise

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge
from sklearn.model_selection import learning_curve, validation_curve
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeClassifier

from runner.diagnostics.learning_curve import smaller_plans
from runner.diagnostics.search import with_few_splits
from runner.messages import InputError
from tests.diagnostics.support import ALL_ROWS, job_for, settings, table
from tests.support import notice_codes, quick

CURVE = "learning_curve=true"


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


def pairs(plan):
    return [(plan.splits.train(s), plan.splits.held_out(s)) for s in plan.main]


@pytest.mark.parametrize(
    ("classes", "arguments", "estimators"),
    [
        (2, ["k_grid=[1,15]"], [KNeighborsClassifier(1), KNeighborsClassifier(15)]),
        (0, ["model=ridge", "model.grid.alpha=[0.1,9]", "scoring=r2"], [Ridge(0.1), Ridge(9)]),
    ],
)
def test_each_point_is_the_best_of_scikit_learns_curves(classes, arguments, estimators):
    frame, arguments = table(120, classes), [*arguments, ALL_ROWS, "cv.n_splits=3", CURVE]
    points = quick(*settings(*arguments), data=frame).summary["learning_curve"]
    job, x = job_for(frame, *arguments), frame[["a", "b", "c"]].to_numpy()
    assert [point["rows"] for point in points] == [5, 10, 20, 40, 60, 80]
    for point, plan in zip(points, [*smaller_plans(job, job.plan), job.plan], strict=True):
        curves = [
            learning_curve(scaled(each), x, frame.y, train_sizes=[point["rows"]], cv=pairs(plan))
            for each in estimators
            if getattr(each, "n_neighbors", 0) <= point["rows"]
        ]
        best = np.argmax([validation.mean() for _, _, validation in curves])
        _, training, validation = curves[best]
        assert point["candidate"] == best
        assert point["validation"] == pytest.approx(validation.mean())
        assert point["training"] == pytest.approx(training.mean())


@pytest.mark.parametrize(
    ("estimator", "name"),
    [(KNeighborsClassifier(), "n_neighbors"), (ExtraTreeClassifier(random_state=0), "max_depth")],
)
def test_a_jobs_training_scores_are_those_of_validation_curve(estimator, name):
    frame, values = table(90), [1, 3, 7]
    x, y = frame[["a", "b", "c"]].to_numpy(), frame.y.to_numpy()
    result = quick(ALL_ROWS, data=(x, y), model=estimator, grid={name: values}, cv=3)
    expected, _ = validation_curve(
        estimator, x, y, param_name=name, param_range=values, cv=list(result.splits())
    )
    assert result.summary["training"] == pytest.approx(expected.mean(axis=1))


def test_parts_are_nested_and_hold_whole_groups_of_every_class():
    frame = table(200).sort_values("y").assign(site=np.arange(200) // 4)
    job = job_for(frame, "dataset.group=site", "cv.n_splits=4")
    groups, y = job.dataset.groups[job.plan.train], job.dataset.y[job.plan.train]
    plans = [*smaller_plans(job, job.plan), job.plan]
    assert len(plans) == 6
    for by_size in zip(*map(pairs, plans), strict=True):
        for (train, held), (larger, same) in pairwise(by_size):
            assert set(train) < set(larger)
            assert np.array_equal(held, same)
            assert len(train) == np.isin(groups, groups[train]).sum()
            assert len(set(y[train])) == 2


def test_in_time_a_part_is_the_latest_whole_time_points():
    frame = table(240, 0).assign(day=np.arange(240) // 3)
    job = job_for(frame, "dataset.time=day", "cv.n_splits=3", "cv.gap=2")
    for plan in smaller_plans(job, job.plan):
        for (train, _), (whole, _) in zip(pairs(plan), pairs(job.plan), strict=True):
            assert np.array_equal(train, whole[-len(train) :])
            assert len(train) % 3 == 0


@pytest.mark.parametrize("strategy", [["cv=loo"], ["cv=lpo"], ["cv=kfold", "cv.repeats=5"]])
def test_many_splits_become_ten_folds_that_hold_out_every_row(strategy):
    job = job_for(table(60), *strategy)
    splits = with_few_splits(job.plan, 0).splits
    assert len(splits) == 10
    assert sorted(splits.pair_rows) == list(range(len(job.plan.train)))


def test_it_says_whether_more_rows_would_help():
    random = np.random.default_rng(0)
    x = random.uniform(size=(600, 2))
    board = (x * 6).astype(int).sum(axis=1) % 2
    assert "More rows would probably help" in repr(quick(CURVE, data=(x, board)))
    easy = quick(*settings(CURVE, "model=ridge"), data=table(600, 0))
    assert "No clear sign that more rows would help" in repr(easy)
    assert easy.summary["learning_curve"][-1]["validation"] == easy.info.cv.mean


def test_a_size_at_which_a_fit_fails_is_left_out():
    random = np.random.default_rng(0)
    data, model = (random.normal(size=(100, 15)), random.normal(size=100)), [PCA(12), Ridge()]
    result = quick(CURVE, ALL_ROWS, data=data, model=make_pipeline(*model), cv=5)
    assert [point["rows"] for point in result.summary["learning_curve"]] == [20, 40, 60, 80]
    assert "diagnostic_failed" in notice_codes(result)


def test_folds_that_cannot_shrink_are_refused():
    with pytest.raises(InputError, match="cannot be made smaller"):
        job_for(table(40), CURVE, ALL_ROWS, "cv.n_splits=4", "k_grid=29")
