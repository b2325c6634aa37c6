import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from runner.diagnostics import importance
from runner.messages import InputError
from tests.diagnostics.support import ALL_ROWS, job_for, settings, table
from tests.support import quick

ASKED = "importance=true"


def ranked(*arguments, data):
    return quick(*settings(ASKED, *arguments), data=data).info.importance


@pytest.mark.parametrize(
    ("classes", "arguments", "scoring"),
    [
        (0, ["model=ridge"], "neg_root_mean_squared_error"),
        (2, ["model=naive_bayes", "scoring=roc_auc"], "roc_auc"),
        (2, ["model=naive_bayes", "threshold=0.1", "dataset.positive=1"], "accuracy"),
    ],
)
def test_it_is_scikit_learns_within_sampling_error(classes, arguments, scoring):
    frame = table(1000, classes)
    result = quick(*settings(ASKED, "cv=holdout", *arguments), data=frame)
    test = frame.iloc[result.test_rows]
    expected = permutation_importance(
        result.model, test[["a", "b", "c"]], test.y, scoring=scoring, n_repeats=20, random_state=0
    )
    found = result.info.importance
    assert [each.column for each in found] == ["a", "b", "c"]
    errors = expected.importances_std * np.sqrt(1 / 20 + 1 / result.info.importance_basis.repeats)
    assert np.all(np.abs([each.value for each in found] - expected.importances_mean) <= 4 * errors)
    assert found[0].low > 0


def test_the_interval_is_as_wide_as_other_rows_would_move_the_value():
    """For y = 2a + noise and the true model, the loss in MSE is twice the variance of 2a."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=5000)})
    frame["y"] = 2 * frame.a + 0.01 * random.normal(size=5000)
    [found] = ranked("model=ridge", "scoring=mse", "cv=holdout", data=frame)
    assert found.low < 8 < found.high
    assert (found.high - found.low) / 2 == pytest.approx(1.96 * 8 * np.sqrt(2 / 1000), rel=0.2)


def test_rows_of_one_group_do_not_narrow_the_interval():
    frame = table(40, 0).assign(site=range(40)).loc[np.repeat(range(40), 10)]
    frame["c"] = np.random.default_rng(1).normal(size=400)
    both = [
        ranked("model=ridge", ALL_ROWS, f"dataset.{key}=site", data=frame)[0]
        for key in ("group", "drop")
    ]
    assert both[0].high - both[0].low > 2 * (both[1].high - both[1].low)


@pytest.mark.parametrize("arguments", [[ALL_ROWS, "cv.n_splits=3"], ["final=all"]])
def test_no_model_is_judged_on_rows_that_it_was_fitted_on(arguments):
    """One neighbour knows its own rows by heart, so shuffling those would cost it half."""
    result = quick(*settings(ASKED, "k_grid=1", *arguments), data=table(500, signal=0))
    assert max(abs(each.value) for each in result.info.importance) < 0.15
    assert "No single column clearly matters." in " ".join(repr(result).split())


@pytest.mark.parametrize("kind", ["category", "text", "vector", "date"])
def test_a_source_column_counts_as_one(kind):
    frame, random = table(150, signal=0), np.random.default_rng(0)
    frame["it"] = {
        "category": np.where(frame.y, random.choice(["p", "q"], 150), "r"),
        "text": [f"this one is {'good' if y else 'bad'}, says {n}" for n, y in enumerate(frame.y)],
        "vector": list(random.normal(3 * frame.y.to_numpy()[:, None], size=(150, 4))),
        "date": pd.Timestamp("2020") + pd.to_timedelta(400 * frame.y + frame.index, "D"),
    }[kind]
    arguments = ["dataset.text=it"] * (kind == "text") + ["dataset.features=[it,a,b]"]
    found = ranked("model=linear", "cv=holdout", *arguments, data=frame)
    assert sorted(each.column for each in found) == ["a", "b", "it"]
    assert found[0].column == "it"
    assert found[0].value > 0.3


@pytest.mark.parametrize("form", [pd.DataFrame, np.array, sparse.csr_array, np.ndarray.tolist])
def test_x_as_given(form):
    frame = table(200)
    x = frame[["c", "a", "b"]].to_numpy()
    found, plain = (
        quick(ASKED, data=(each, frame.y), model=LogisticRegression(), cv=2).info.importance
        for each in (form(x), x)
    )
    assert found[0].column.endswith("1")
    assert [each.value for each in found] == pytest.approx([each.value for each in plain])


def test_texts_as_given_are_one_column():
    texts, y = [f"{'good' if n % 2 else 'bad'} w{n}" for n in range(100)], np.arange(100) % 2
    model = make_pipeline(CountVectorizer(), LogisticRegression())
    [found] = quick(ASKED, data=(texts, y), model=model, cv=2).info.importance
    assert found.value == pytest.approx(0.5, abs=0.15)


def test_a_wide_table_gets_fewer_predictions_and_past_the_limit_none(monkeypatch):
    monkeypatch.setattr(importance, "MAX_PREDICTIONS", 90)
    basis = quick(*settings(ASKED), data=table(400)).info.importance_basis
    assert (basis.rows, basis.repeats) == (30, 1)
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2001))).assign(y=[0, 1] * 15)
    with pytest.raises(InputError, match="2,001 columns; the limit is 2,000"):
        job_for(wide, ASKED)


@pytest.mark.parametrize("model", ["ridge", "gradient_boosting"])
def test_shuffling_in_the_matrix_equals_shuffling_the_source(model, monkeypatch):
    frame = table(120, 0)
    frame.insert(0, "kind", np.resize(["p", "q", "r"], 120))
    frame.loc[::7, "a"] = np.nan
    found = ranked(f"model={model}", "cv=holdout", "search.n=1", data=frame)
    monkeypatch.setattr(importance, "_places_in_matrix", lambda *_: {})
    assert found == ranked(f"model={model}", "cv=holdout", "search.n=1", data=frame)
