"""From the model's settings to its candidates."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import f_classif

from runner.config.compose import load_config
from runner.messages import InputError
from runner.prepare.job import prepare
from tests.splits.support import table
from tests.support import means, quick

OWN_KNN = "model.estimator._target_=sklearn.neighbors.KNeighborsClassifier"
SELECTION = """
model:
  estimator:
    _target_: sklearn.pipeline.Pipeline
    steps:
      - - pick
        - _target_: sklearn.feature_selection.SelectKBest
          score_func: {_target_: sklearn.feature_selection.f_classif, _partial_: true}
      - [fit, {_target_: sklearn.linear_model.LogisticRegression}]
  grid:
    pick__k: [20]
"""


def grid(*arguments, data=None):
    return prepare(load_config(arguments), data).grid


def test_k_varies_fastest_and_the_largest_is_simplest():
    found = grid("k_grid=[1,3]", "model.grid.weights=[uniform,distance]", "model.estimator.p=1")
    assert found.params == tuple(
        {"weights": weights, "n_neighbors": k}
        for weights in ("uniform", "distance")
        for k in (1, 3)
    )
    assert found.learners[0].estimator.p == 1
    assert found.simplicity[1] > found.simplicity[0]


def test_auto_k_fits_the_smallest_fold_and_a_typed_k_must():
    small = ["dataset.target=y", "cv.n_splits=5", "split.test=0"]
    assert [p["n_neighbors"] for p in grid(*small, data=table(20)).params] == [*range(1, 16, 2)]
    with pytest.raises(InputError, match=r"has 16 rows. Use k_grid=1..16"):
        grid(*small, "k_grid=[17,19]", data=table(20))


@pytest.mark.parametrize(
    ("argument", "fast"),
    [
        ("model.grid.metric=[l1,cosine]", True),
        ("model.grid.p=[1,1.5]", True),
        ("model.grid.p=[0.5]", False),
        ("model.estimator.metric=chebyshev", False),
        ("engine=refit", False),
        ("model=svm", False),
    ],
)
def test_what_the_fast_engine_takes(argument, fast):
    [part] = prepare(load_config([argument])).assignments
    assert (part.engine.NAME == "knn") is fast


def test_a_fixed_parameter_leaves_the_grid_and_an_axis_replaces_the_recipes():
    assert "C" in grid("model=svm").params[0]
    fixed = grid("model=svm", "model.estimator.C=7")
    assert fixed.learners[0].estimator.C == 7 and "C" not in fixed.params[0]
    assert {p["C"] for p in grid("model=svm", "model.grid.C=[2,4]").params} == {2, 4}


def test_no_depth_limit_is_the_least_simple():
    found = grid("model=tree", "model.grid.max_depth=[null,2,9]")
    depths = [found.params[i]["max_depth"] for i in np.argsort(found.simplicity)]
    assert (depths[0], depths[-1]) == (None, 2)


def test_estimators_get_the_seed_unless_they_have_one():
    assert grid("model=tree", "seed=5").learners[0].candidate(0).random_state == 5
    assert (
        grid("model=tree", "model.estimator.random_state=2").learners[0].candidate(0).random_state
        == 2
    )


def test_a_pipeline_selects_its_columns_inside_each_fold():
    Path("study.yaml").write_text(SELECTION)
    data = np.random.default_rng(0).normal(size=(60, 2000)), np.arange(60) % 2
    assert grid("study.yaml", data=data).learners[0].candidate(0)["pick"].score_func is f_classif
    result = quick("study.yaml", "split.test=0", "cv.n_splits=5", data=data)
    assert means(result)[0] == pytest.approx(0.5, abs=0.2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("model.grid.weight=[distance]", "Did you mean weights"),
        ("model=svm model.estimator.kernal=rbf", "Did you mean kernel"),
        ("model=svm model.grid.C=[1,-1]", "'C' parameter"),
        ("model.grid.metric=[euclidian]", "'metric' parameter"),
        ("model=svm model.grid.C=[1] model.estimator.C=1", "both"),
        ("model=naive_bayes dataset=diabetes", "does not do regression"),
        ("model.estimator._target_=sklearn.svm.SVR", "does not do classification"),
        ("dataset=diabetes model.estimator._target_=sklearn.cluster.KMeans", "does not do regr"),
        ("model=svm model.estimator.decision_function_shape=ovo", "pairs of classes"),
        ("model=xgboost model.estimator.early_stopping_rounds=5", "values of n_estimators"),
        ("model=lightgbm model.estimator.early_stopping_round=5", "values of n_estimators"),
        ("model.grid.metric=[cosine,mahalanobis]", "cannot use metric=mahalanobis"),
        ("model.grid.metric=[haversine]", "2 dimensions"),
        ("model.grid.metric=[cosine] model.estimator.algorithm=kd_tree", "metric=cosine"),
        ("model.estimator._target_=sklearn.svm.Missing", "cannot be imported"),
        ("model.estimator._target_=sklearn.decomposition.PCA", "cannot predict"),
        ("model.estimator._target_=sklearn.pipeline.Pipeline", "steps"),
        (f"{OWN_KNN} model.estimator.n_neighbors=500", "n_neighbors goes up to 500"),
        ("model.estimator._target_=os.getcwd", "not a scikit-learn estimator"),
        (f"k_grid=1..400 model.grid.p={list(range(1, 31))}".replace(", ", ","), "12,000"),
    ],
)
def test_refusals(arguments, words):
    with pytest.raises(InputError, match=words):
        grid(*arguments.split())


def test_too_many_predictions_are_refused():
    job = ["dataset.target=y", "k_grid=1..5000", "cv.repeats=30"]
    with pytest.raises(InputError, match="GB of predictions"):
        grid(*job, data=table(10_000, classes=0))


@pytest.mark.parametrize("distance", ["model.grid.p=[1,3]", "model.estimator.metric=chebyshev"])
def test_a_distance_that_text_cannot_have_is_refused(distance):
    data = pd.DataFrame({"note": [f"word{i} and more" for i in range(40)], "y": [0, 1] * 20})
    with pytest.raises(InputError, match="does not work on text"):
        grid("dataset.target=y", "dataset.text=note", distance, data=data)


def test_one_column_has_no_correlation_distance():
    data = np.random.default_rng(0).random((40, 1)), np.arange(40) % 2
    with pytest.raises(InputError, match="distance contains NaN"):
        grid("model.estimator.metric=correlation", data=data)


def test_two_columns_may_be_places_on_a_globe():
    data = np.random.default_rng(0).random((40, 2)), np.arange(40) % 2
    assert len(grid("model.estimator.metric=haversine", "k_grid=3", data=data)) == 1


def test_a_class_too_rare_to_calibrate_is_refused():
    data = np.random.default_rng(0).random((60, 2)), np.repeat(["a", "b", "c"], [28, 28, 4])
    with pytest.raises(InputError, match=r"fold 0 has \d of class c"):
        grid("model=svm", "scoring=log_loss", data=data)


def test_training_rows_of_one_class_are_refused():
    data = np.random.default_rng(0).random((100, 2)), np.repeat(["calm", "storm"], [90, 10])
    with pytest.raises(InputError, match="Every training row has the class calm"):
        grid("cv=time_series", data=data)
