"""The search classes against scikit-learn's own."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import model_selection as sk
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

import runner
from tests.statistics.support import blobs, line

X, Y = blobs(90, 3)
KNN = Pipeline([("scale", StandardScaler()), ("knn", KNeighborsClassifier())])
FOREST = RandomForestClassifier(random_state=1)
KS = {"knn__n_neighbors": [1, 4, 9]}


def assert_alike(ours, theirs):
    assert ours.cv_results_.keys() == theirs.cv_results_.keys()
    for key, expected in theirs.cv_results_.items():
        if key.endswith("_time"):
            assert ours.cv_results_[key].shape == expected.shape
        elif key.startswith("param"):
            assert repr(ours.cv_results_[key]) == repr(expected)
        else:
            np.testing.assert_allclose(ours.cv_results_[key], expected, 1e-9, 1e-12, err_msg=key)
    public = [{name for name in vars(search) if name[0] != "_"} for search in (ours, theirs)]
    assert public[0] == public[1] | {"engine_"}
    for name in ("n_splits_", "multimetric_", "scorer_", "best_params_", "best_estimator_"):
        assert repr(getattr(ours, name, None)) == repr(getattr(theirs, name, None))


def both(estimator, grid, data, kind="GridSearchCV", fit=None, **options):
    """Our fitted search, once it is known to equal scikit-learn's."""
    searches = [getattr(home, kind)(estimator, grid, **options) for home in (runner, sk)]
    with warnings.catch_warnings(action="ignore"):
        ours, theirs = (clone(search).fit(*data, **(fit or {})) for search in searches)
    assert_alike(ours, theirs)
    return ours


@settings(deadline=None, derandomize=True, database=None, max_examples=30, phases=[Phase.generate])
@given(
    seed=st.integers(0, 999),
    columns=st.sampled_from([2, 5, 20]),
    levels=st.sampled_from([2, 4, 10**6]),
    scaler=st.sampled_from([StandardScaler(), MinMaxScaler(), RobustScaler(), "passthrough"]),
    scoring=st.sampled_from([None, "f1_macro", "neg_log_loss", "neg_mean_absolute_error"]),
    cv=st.sampled_from(
        [2, sk.ShuffleSplit(2, test_size=0.3, random_state=0), sk.TimeSeriesSplit(2)]
    ),
    dtype=st.sampled_from([np.float64, np.float32, np.int64]),
)
def test_scores_equal_scikit_learns_on_tied_data_too(
    seed, columns, levels, scaler, scoring, cv, dtype
):
    random = np.random.default_rng(seed)
    x, y = random.integers(levels, size=(120, columns)).astype(dtype), np.arange(120) % 3
    knn = KNeighborsClassifier(p=int(random.integers(1, 3)))
    if scoring == "neg_mean_absolute_error":
        knn, y = KNeighborsRegressor(p=knn.p), random.normal(size=120)
    grid = {"knn__n_neighbors": [1, 2, 7, 35]}
    model = Pipeline([("scale", scaler), ("knn", knn)])
    with threadpool_limits(1):
        assert both(model, grid, (x, y), scoring=scoring, cv=cv).engine_ == "knn"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cv": sk.LeaveOneOut(), "refit": False},
        {
            "scoring": ["accuracy", "roc_auc_ovr"],
            "refit": "roc_auc_ovr",
            "return_train_score": True,
        },
        {"scoring": make_scorer(fbeta_score, beta=2, average="macro"), "refit": lambda results: 1},
        {"scoring": lambda model, x, y: np.average(model.predict(x) == y, weights=x["a"] ** 2)},
        {"cv": sk.KFold(3, shuffle=True, random_state=np.random.RandomState(0)), "n_jobs": 1},
        {"cv": sk.GroupKFold(3), "fit": {"groups": np.arange(30) % 5}},
    ],
)
def test_the_same_attributes_from_the_engine(options):
    frame, labels = pd.DataFrame(X, columns=list("abc"))[:30], np.array(list("xyz"))[Y][:30]
    grids = [KS | {"knn__weights": ["distance"]}, {"scale": [MinMaxScaler()]}]
    assert both(KNN, grids, (frame, pd.Series(labels, range(50, 80))), **options).engine_ == "knn"


@pytest.mark.parametrize(
    ("engine", "estimator", "axis", "data", "scoring"),
    [
        ("ridge", Ridge(), {"alpha": [0.1, 30]}, line(200), None),
        ("naive_bayes", GaussianNB(), {"var_smoothing": [0.1, 1]}, (X, Y), "neg_log_loss"),
        ("rounds", FOREST, {"n_estimators": [2, 5]}, blobs(90, 2), "roc_auc"),
        ("scikit-learn", LogisticRegression(), {"C": [0.1, 1]}, (X, Y), None),
        (
            "scikit-learn",
            DecisionTreeClassifier(random_state=0),
            {"max_depth": [1, 3]},
            (X, Y),
            None,
        ),
    ],
)
def test_other_engines_run_only_if_they_give_the_estimators_answers(
    engine, estimator, axis, data, scoring
):
    model = Pipeline([("scale", StandardScaler()), ("fit", estimator)])
    grid = {f"fit__{name}": values for name, values in axis.items()}
    assert both(model, grid, data, scoring=scoring, return_train_score=True).engine_ == engine


def test_a_forest_without_a_seed_runs_on_the_engine_and_stays_without():
    search = runner.GridSearchCV(RandomForestClassifier(), {"n_estimators": [2, 5]}).fit(X, Y)
    assert (search.engine_, search.best_estimator_.random_state) == ("rounds", None)


def test_a_randomized_search_draws_the_same_candidates():
    space = {"n_neighbors": stats.randint(1, 30), "weights": ["uniform", "distance"]}
    found = both(
        KNeighborsRegressor(), space, line(80), "RandomizedSearchCV", n_iter=4, random_state=3
    )
    assert found.engine_ == "knn"


@pytest.mark.parametrize(
    ("estimator", "grid", "data", "options"),
    [
        (Pipeline([("pca", PCA(2)), ("knn", KNeighborsClassifier())]), KS, (X, Y), {}),
        (KNN, {"knn__n_neighbors": [1, 500]}, (X, Y), {"error_score": -1}),
        (KNN, {"knn__n_neighbors": [1, -1]}, (X, Y), {}),
        (KNN, KS, (X, np.sort(Y)), {"cv": sk.KFold(3)}),
        (KNN, KS, (X, Y), {"scoring": lambda model, x, y: model[-1].n_neighbors}),
        (KNN, KS, (X, Y), {"cv": [(np.arange(60), np.arange(50, 90))]}),
        (KNeighborsClassifier(), {"p": [1, 2]}, (sparse.csr_matrix(X), Y), {}),
        (KNeighborsRegressor(), {"p": [1, 2]}, (X, X[:, :2]), {}),
        (Ridge(), {"alpha": [1, 9]}, line(50), {"fit": {"sample_weight": np.arange(50)}}),
    ],
    ids=[
        *("unknown step", "failing fit", "bad value", "class missing", "scorer reads the model"),
        *("overlap", "sparse", "two targets", "fit parameter"),
    ],
)
def test_everything_else_is_left_to_scikit_learn(estimator, grid, data, options):
    assert both(estimator, grid, data, **options).engine_ == "scikit-learn"


@pytest.mark.parametrize("ks", [[1, 3], [1, 500]])
def test_splits_from_a_generator_serve_the_engine_or_scikit_learn(ks):
    searches = (
        home.GridSearchCV(KNN, {"knn__n_neighbors": ks}, cv=sk.KFold(3).split(X))
        for home in (runner, sk)
    )
    with warnings.catch_warnings(action="ignore"):
        assert_alike(*(search.fit(X, Y) for search in searches))


def test_inside_cross_validate_clone_and_pickle_and_writing_nothing():
    ours, theirs = (
        sk.cross_validate(home.GridSearchCV(KNN, KS), X, Y, cv=3, return_estimator=True)
        for home in (runner, sk)
    )
    assert ours["test_score"].tolist() == theirs["test_score"].tolist()
    search = pickle.loads(pickle.dumps(ours["estimator"][0]))
    assert search.engine_ == "knn"
    assert search.predict_proba(X).tolist() == theirs["estimator"][0].predict_proba(X).tolist()
    assert not hasattr(clone(search), "engine_")
    assert not list(Path().iterdir())


@pytest.mark.parametrize("kind", ["GridSearchCV", "RandomizedSearchCV"])
@pytest.mark.parametrize("estimator", [KNeighborsClassifier(), KNeighborsRegressor()], ids=str)
def test_estimator_checks_pass_wherever_they_pass_for_scikit_learn(kind, estimator):
    def failures(home):
        search = getattr(home, kind)(estimator, {"n_neighbors": [1, 2]}, cv=2)
        with warnings.catch_warnings(action="ignore"):
            checks = check_estimator(search, on_fail=None, on_skip=None)
        assert len(checks) > 30
        return {check["check_name"] for check in checks if check["status"] == "failed"}

    if ours := failures(runner):
        assert ours <= failures(sk)


def test_a_scorer_gets_decision_values_where_it_prefers_them():
    """Probabilities saturate, and then tie where the decision values do not."""
    booster = GradientBoostingClassifier(learning_rate=50, max_depth=2, random_state=0)
    both(booster, {"n_estimators": [1, 3]}, (X, Y[0] == Y), scoring="roc_auc", cv=3)
    on_engine = both(FOREST, {"n_estimators": [2, 3]}, (X, Y[0] == Y), scoring="roc_auc", cv=2)
    assert on_engine.engine_ == "rounds"


def test_the_splitters_warnings_are_heard():
    search = runner.GridSearchCV(KNN, KS, cv=sk.KFold(3, shuffle=True, random_state=0))
    with pytest.warns(UserWarning, match="groups parameter is ignored"):
        search.fit(X, Y, groups=np.arange(len(Y)))
    assert search.engine_ == "knn"
