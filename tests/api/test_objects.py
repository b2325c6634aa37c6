"""`runner.run` with scikit-learn's objects in place of settings."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import model_selection as sk
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, StackingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, hinge_loss, make_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC

import runner
from runner import InputError
from runner.cli.predict import predict_file
from tests.statistics.support import blobs, line
from tests.support import means, quick

X, Y = blobs(120, 2)
GROUPS = np.arange(120) % 12
SVM, GRID = make_pipeline(StandardScaler(), SVC()), {"svc__C": [0.1, 10]}


def searched(model, grid, data, groups=None, **options):
    search = sk.GridSearchCV(model, grid, refit=False, **options).fit(*data, groups=groups)
    return search.cv_results_["mean_test_score"]


def as_lists(splits):
    return [(sorted(train), sorted(held_out)) for train, held_out in splits]


def test_objects_give_the_scores_of_grid_search_and_a_folder_that_repeats_them():
    scorer, cv = make_scorer(fbeta_score, beta=3), sk.GroupKFold(3)
    objects = {"model": SVM, "grid": GRID, "cv": cv, "groups": GROUPS, "scoring": scorer}
    result = runner.run("split.test=0", "tracking=none", "output_dir=job", data=(X, Y), **objects)
    metric = result.summary["metrics"][0]["name"]
    expected = searched(SVM, GRID, (X, Y), GROUPS, cv=cv, scoring=scorer)
    assert means(result, metric) == pytest.approx(expected)
    assert runner.load("job").model.predict(X).tolist() == result.model.predict(X).tolist()
    assert "SVC" in Path("job/report.html").read_text()

    again = "groups, cv, model, scoring"
    assert (
        Path("job/config.yaml").read_text().startswith(f"# Pass these to runner.run again: {again}")
    )
    with pytest.raises(InputError, match=r"runner.run\(STUDY, model=...\)"):
        quick("job/config.yaml", data=(X, Y), cv=cv, groups=GROUPS, scoring=scorer)
    del objects["grid"]
    assert means(quick("job/config.yaml", data=(X, Y), **objects), metric) == means(result, metric)


def test_settings_as_a_mapping():
    settings = {"model.grid.C": np.logspace(-1, 1, 3), "cv": {"name": "kfold", "n_splits": 3}}
    typed = quick("model=svm", "model.grid.C=0.1,1,10", "cv=kfold", "cv.n_splits=3", data=(X, Y))
    assert means(quick(settings, "model=svm", data=(X, Y))) == means(typed)
    assert quick({"k_grid": range(2, 4), "cv": 3}, data=(X, Y)).fold_scores["accuracy"].shape == (
        3,
        2,
    )


def test_named_models_with_a_grid_each_and_a_list_of_grids():
    grids = [{"svc__kernel": ["linear"]}, {"svc__gamma": [0.1, 1]}]
    models = {"margin": SVM, "wood": RandomForestClassifier(3, random_state=0)}
    job = {"model": models, "grid": {"margin": grids, "wood": {"max_depth": [2]}}, "cv": 3}
    result = runner.run("split.test=0", "tracking=none", "output_dir=job", data=(X, Y), **job)
    cv = list(result.splits())
    expected = [
        *searched(SVM, grids, (X, Y), cv=cv),
        *searched(models["wood"], job["grid"]["wood"], (X, Y), cv=cv),
    ]
    assert means(result) == pytest.approx(expected)
    assert result.candidates["model"].tolist() == ["margin"] * 3 + ["wood"]
    assert means(quick("job/config.yaml", data=(X, Y), **job)) == means(result)


def frame_and_steps():
    frame = pd.DataFrame({"id": range(120), "x": X[:, 0], "code": ["1", "2", "oops"] * 40})
    steps = make_column_transformer((OneHotEncoder(), ["code"]), ("passthrough", ["id", "x"]))
    return frame.set_axis(range(500, 620)), steps


@pytest.mark.parametrize(
    ("table", "steps"),
    [
        frame_and_steps(),
        ([f"word{n % 7} label{y * (n % 3)}" for n, y in enumerate(Y)], TfidfVectorizer()),
        (sparse.coo_matrix(X * (X > 0)), StandardScaler(with_mean=False)),
        (X.tolist(), MinMaxScaler((-1, 1))),
    ],
    ids=["frame", "texts", "sparse", "lists"],
)
def test_an_estimator_gets_x_as_it_was_given(table, steps):
    model = make_pipeline(steps, LogisticRegression(solver="liblinear"))
    result = quick("scoring=log_loss", data=(table, Y), model=model, cv=sk.KFold(3))
    expected = searched(model, {}, (table, Y), cv=list(result.splits()), scoring="neg_log_loss")
    assert means(result, "log_loss") == pytest.approx(-expected)
    hits = result.model.predict(table)[result.test_rows]
    assert hits.tolist() == result.predictions.query("part == 'test'").predicted.tolist()


def test_declared_columns_are_no_part_of_x_and_preprocess_still_applies_if_set():
    frame = pd.DataFrame(X * 100).add_prefix("x").assign(site=GROUPS, y=Y)
    job = ["dataset.target=y", "dataset.group=site", "dataset.drop=x2", "cv.n_splits=3"]
    given = quick(*job, data=frame, model=SVC()).model
    assert given[-1].feature_names_in_.tolist() == ["x0", "x1"]
    assert len(given.predict(frame)) == 120
    scaled = quick(*job, "preprocess=minmax", data=frame, model=SVC()).model
    assert scaled[-1].support_vectors_.max() <= 1


@pytest.mark.parametrize("preprocess", ["given", "standard", "raw"])
def test_a_scaler_and_knn_run_on_the_knn_engine(preprocess):
    model = make_pipeline(StandardScaler(), KNeighborsClassifier())
    scalers = [StandardScaler(), RobustScaler(), MinMaxScaler((0, 2)), "passthrough"]
    grid = {"standardscaler": scalers, "kneighborsclassifier__n_neighbors": [1, 5]}
    job = {"data": (np.exp(X) * [1, 10, 100], Y), "model": model, "grid": grid, "cv": 3}
    fast, slow = (
        quick(f"preprocess={preprocess}", f"engine={e}", **job) for e in ("auto", "refit")
    )
    assert means(fast) == means(slow)
    assert "neighbour search" in fast.summary["engine"]


@pytest.mark.parametrize(
    "cv",
    [
        sk.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=1),
        sk.ShuffleSplit(3, train_size=0.5, test_size=0.2, random_state=1),
        sk.TimeSeriesSplit(3, gap=2, max_train_size=40),
        sk.PredefinedSplit(np.arange(120) % 3 - 1),
        sk.LeaveOneOut(),
    ],
    ids=lambda cv: type(cv).__name__,
)
@pytest.mark.parametrize("as_pairs", [False, True])
def test_a_splitters_splits_are_taken_as_they_are(cv, as_pairs):
    given = cv.split(X, Y) if as_pairs else cv
    result = quick("k_grid=3", "preprocess=none", "split.test=0", data=(X, Y), cv=given)
    assert as_lists(result.splits()) == as_lists(cv.split(X, Y))
    assert means(result) == pytest.approx(searched(KNeighborsClassifier(3), {}, (X, Y), cv=cv))


@pytest.mark.parametrize(
    "cv",
    [sk.KFold(3), list(sk.KFold(3).split(X)), sk.ShuffleSplit(2)],
    ids=["folds", "pairs", "draws"],
)
def test_no_test_row_takes_part_in_given_splits_also_nested(cv):
    first, again = (quick("k_grid=1,3", "nested=2", data=(X, Y), cv=cv) for _ in range(2))
    used = np.concatenate([np.concatenate(split) for split in first.splits()])
    assert len(first.test_rows) == 24
    assert not np.isin(used, first.test_rows).any()
    assert first.summary["nested"] == again.summary["nested"]


def test_a_splitter_that_runs_forward_makes_the_last_rows_the_test_set():
    result = quick("nested=2", data=line(100), model=Ridge(), cv=sk.TimeSeriesSplit(3))
    assert result.test_rows.tolist() == list(range(80, 100))
    assert as_lists(result.splits()) == as_lists(sk.TimeSeriesSplit(3).split(range(80)))


def test_folds_from_a_column():
    fold = np.array(["b", "a", "c", "-1"])[np.arange(120) % 4]
    Path("t.csv").write_text(
        pd.DataFrame(X).add_prefix("x").assign(part=fold, y=Y).to_csv(index=False)
    )
    job = ["dataset.path=t.csv", "dataset.target=y", "cv.column=part", "k_grid=3"]
    result = quick(*job, "split.test=0")
    assert result.summary["features"] == ["x0", "x1", "x2"]
    assert [set(fold[held_out]) for _, held_out in result.splits()] == [{"a"}, {"b"}, {"c"}]
    assert [len(train) for train, _ in result.splits()] == [90] * 3
    assert result.summary["dataset"]["grouped_by"] is None
    with pytest.raises(InputError, match=r"cv\.column=part does not apply"):
        quick(*job, "cv=loo")


def test_a_splitter_in_a_study():
    Path("s.yaml").write_text(
        "cv:\n  splitter: {_target_: sklearn.model_selection.KFold, n_splits: 4}"
    )
    result = quick("s.yaml", "split.test=0", data=(X, Y))
    assert as_lists(result.splits()) == as_lists(sk.KFold(4).split(X))


def test_a_scorer_of_ones_own_on_the_command_line():
    Path("my_scores.py").write_text("def Misses(y, found):\n    return (y != found).mean()\n")
    result = quick("scoring=my_scores.Misses,accuracy", "k_grid=1,9", "cv.n_splits=3", data=(X, Y))
    assert means(result, "Misses") == pytest.approx(1 - np.array(means(result)))
    assert result.summary["best_index"] == np.argmax(means(result))


@pytest.mark.parametrize("levels", [2, 15])
def test_an_estimator_says_whether_whole_numbers_are_amounts(levels):
    y = np.argsort(np.argsort(X[:, 0])) ** 2 * levels // 120**2
    result = quick("split.test=0", data=(X, y), model=Ridge(), cv=sk.KFold(3), scoring="mae")
    expected = searched(Ridge(), {}, (X, y), cv=sk.KFold(3), scoring="neg_mean_absolute_error")
    assert means(result, "mae") == pytest.approx(-expected)


def test_models_under_any_keys_with_any_kind_of_grid():
    models = {0: LogisticRegression(), 1: SVM, 2: KNeighborsClassifier()}
    grids = {0: {"C": {2, 1}}, 1: sk.ParameterGrid(GRID), 2: None}
    result = quick({"dataset.positive": None}, data=(X, Y), model=models, grid=grids, cv=2)
    assert [each["model"] for each in result.summary["candidates"]] == list("00112")


def month(table):
    return table.assign(c=table["c"].dt.month)


@pytest.mark.parametrize(
    ("column", "step"),
    [
        (np.where(Y[0] == Y, " a", "b "), OneHotEncoder(handle_unknown="ignore")),
        (np.where(Y[0] == Y, None, "b"), OneHotEncoder(handle_unknown="ignore")),
        (pd.Categorical(2 * (Y[0] == Y)), OneHotEncoder(handle_unknown="ignore")),
        (pd.date_range("2020", periods=120, tz="Asia/Tokyo"), FunctionTransformer(month)),
    ],
    ids=["spaces", "gaps", "numbered categories", "dates"],
)
def test_predict_hands_a_pipeline_the_types_that_it_was_fitted_on(column, step):
    table = pd.DataFrame({"c": column, " x": X[:, 0]})
    steps = make_column_transformer((step, ["c"]), remainder="passthrough")
    model = make_pipeline(steps, LogisticRegression())
    result = quick("output_dir=job", data=(table, Y), model=model, cv=2)
    table.to_csv("new.csv", index=False)
    predict_file("job", "new.csv", "out.csv", probabilities=True)
    written = pd.read_csv("out.csv").iloc[:, -1]
    assert written.to_numpy() == pytest.approx(result.model[-1].predict_proba(table)[:, -1])


def test_a_model_takes_its_rows_as_an_array_or_as_a_frame():
    frame = pd.DataFrame(X).add_prefix("x")
    slicing = make_pipeline(FunctionTransformer(lambda rows: rows[:, :1]), LogisticRegression())
    for table, estimator in ((X, slicing), (frame, SVM)):
        model = quick(data=(table, Y), model=estimator, cv=2).model
        assert (model.predict(X) == model.predict(frame)).all()


def test_a_search_of_ours_is_saved_as_scikit_learns():
    search = runner.GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3]}, cv=2)
    result = quick("output_dir=job", data=(X, Y), model=search, cv=2)
    saved = runner.load("job").model
    assert type(saved[-1]) is sk.GridSearchCV
    assert (saved.predict(X) == result.model.predict(X)).all()


def test_a_grid_may_replace_a_classifier_by_regressors():
    model = Pipeline([("last", LogisticRegression())])
    result = quick(data=line(60), model=model, grid={"last": [Ridge()]}, cv=2)
    assert result.summary["task"] == "regression"


@pytest.mark.parametrize("grid", [{"own": {"C": [0.1, 3]}}, {"C": [0.1, 3]}], ids=["own", "shared"])
def test_several_models_passed_again_repeat_the_job(grid):
    objects = {"data": (X * [1, 1000, *[1] * (X.shape[1] - 2)], Y)}
    objects["model"] = {"own": SVC(), "tree": "tree"}
    first = quick("output_dir=job", grid=grid, cv=2, **objects)
    again = quick("job/config.yaml", **objects)
    assert again.summary["candidates"] == first.summary["candidates"]


def test_objects_in_one_models_grid_must_be_passed_again():
    objects = {"data": (X, Y), "model": {"own": SVM, "tree": "tree"}}
    quick("output_dir=job", grid={"own": {"standardscaler": [MinMaxScaler()]}}, cv=2, **objects)
    with pytest.raises(InputError, match=r"grid=\.\.\."):
        quick("job/config.yaml", **objects)


def lengths(rows):
    return np.array([[len(row)] for row in rows])


UNEVEN = [[0] * (1 + label) for label in Y]
BY_LENGTH = make_pipeline(FunctionTransformer(lengths), SVC())


@pytest.mark.parametrize(
    ("model", "table", "y"),
    [
        (BY_LENGTH, UNEVEN, Y),
        (BY_LENGTH, tuple(map(str, UNEVEN)), Y),
        (make_pipeline(FunctionTransformer(np.tanh), SVC()), np.where(X > 1, np.inf, X), Y),
        (StackingClassifier([("svm", SVC())], cv=2), X, Y),
        (SVC(class_weight={" no": 1, " yes": 9}), X, np.array([" no", " yes"])[Y]),
    ],
    ids=["uneven rows", "a tuple", "infinity", "stacking", "labels with spaces"],
)
def test_what_scikit_learn_takes_gives_its_scores(model, table, y):
    cv = sk.StratifiedKFold(2)
    result = quick("split.test=0", data=(table, y), model=model, cv=cv)
    assert means(result) == pytest.approx(searched(model, {}, (table, y), cv=cv))
    assert set(result.model.predict(table)) <= set(y)


def test_predict_reads_the_columns_that_only_the_users_model_takes():
    table = pd.DataFrame(X).add_prefix("x").assign(constant=1, id=[f"P{n}" for n in range(120)])
    own = make_pipeline(make_column_transformer((StandardScaler(), ["x0", "x1"])), SVC())
    guess = {"name": "tree", "estimator": {"min_samples_split": 500}}
    result = quick("output_dir=job", data=(table, Y), model=[own, guess], cv=2)
    assert result.summary["model"]["name"] == "Pipeline"
    table.to_csv("new.csv", index=False)
    predict_file("job", "new.csv", "out.csv")
    assert (pd.read_csv("out.csv")["predicted"] == result.model.predict(table)).all()


HINGE = make_scorer(hinge_loss, greater_is_better=False, response_method="decision_function")
TIMED = pd.DataFrame(X).add_prefix("x").assign(day=np.arange(120) // 7), Y


@pytest.mark.parametrize(
    ("objects", "words"),
    [
        ({"cv": [(range(80), range(70, 120))]}, "holds out 10 rows that it also trains on"),
        ({"cv": [([0, 0, 1], [2])]}, "lists a row twice"),
        ({"cv": [(range(80), range(80, 130))]}, "positions below 120"),
        ({"cv": []}, "no training rows to validate on"),
        ({"cv": 0.2}, "cv takes a name"),
        ({"cv": sk.KFold(500)}, "KFold cannot split these .* rows"),
        ({"cv": sk.KFold(3), "groups": GROUPS}, "one group on both sides"),
        ({"cv": sk.GroupKFold(3)}, "GroupKFold needs groups. Pass groups="),
        ({"groups": GROUPS[:5]}, "one group for each row"),
        ({"cv": sk.KFold(3), "data": TIMED}, "no earlier than those it predicts"),
        ({"model": SVM, "grid": {"C": [1]}}, "no parameter C. Did you mean svc__C"),
        ({"model": SVM, "grid": {"svc__C": [-1]}}, "'C' parameter of SVC"),
        ({"model": SVM, "grid": [1, 2]}, "grid takes lists of values"),
        ({"model": {"a": SVM}, "grid": {"b": GRID}}, "the models are a"),
        ({"model": SVC}, r"an estimator such as SVC\(\)"),
        ({"model": [Ridge(), SVM]}, "Ridge does not do classification"),
        ({"cv": sk.KFold}, r"Write KFold\(\)"),
        ({"scoring": {"f1", "accuracy"}}, "a set has no order"),
        ({"model": "knn", "scoring": HINGE}, "decision values, which knn does not give"),
        ({"model": "logistic", "scoring": [HINGE, "log_loss"]}, "this job keeps probabilities"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_come_before_any_fit(objects, words, monkeypatch):
    monkeypatch.setattr("runner.experiment.cross_validate", lambda *_: pytest.fail("fitted"))
    with pytest.raises(InputError, match=words):
        quick(*["dataset.time=day"] * ("data" in objects), **{"data": (X, Y)} | objects)
