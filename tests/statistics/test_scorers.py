"""Scorers and functions of the user's own, against scikit-learn's use of them."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

from runner import InputError
from runner.metrics.names import choose_metrics
from tests.statistics.support import blobs, evaluation_of, job_for, line

KS = [3, 9]


def cost(y_true, y_pred):
    return 5 * np.sum((y_true == "ill") & (y_pred == "well")) + np.sum(y_true != y_pred)


def by_row(estimator, x, y):
    """Uses the real rows, and both kinds of output."""
    weights = np.abs(np.asarray(x)[:, 0]) * estimator.predict_proba(x).max(axis=1)
    return np.average(estimator.predict(x.copy()) == y, weights=weights)


def labelled():
    x, y = blobs(120, 2, apart=0.7)
    return x, np.array(["ill", "well"])[y]


AS_PROBABILITY = {"response_method": "predict_proba", "pos_label": "ill"}


@pytest.mark.parametrize(
    ("given", "reference", "sign", "needs"),
    [
        (sk.make_scorer(sk.fbeta_score, beta=3, pos_label="ill"), None, 1, "values"),
        (sk.make_scorer(cost, greater_is_better=False), None, -1, "values"),
        (cost, sk.make_scorer(cost), 1, "values"),
        (sk.make_scorer(sk.average_precision_score, **AS_PROBABILITY), None, 1, "probabilities"),
        (sk.roc_auc_score, "roc_auc", 1, "ranks"),
        (sk.log_loss, "neg_log_loss", -1, "probabilities"),
        (by_row, None, 1, "probabilities"),
    ],
)
def test_a_scorer_gives_grid_searchs_scores_and_winner(given, reference, sign, needs):
    x, y = labelled()
    arguments = ("split.test=0", "preprocess=none", "cv.n_splits=3", "scoring=log_loss")
    job = job_for((x, y), *arguments, f"k_grid={KS}")
    [metric] = choose_metrics([("mine", given)], job.dataset)
    found = evaluation_of(replace(job, metrics=(metric,)))

    splits = [(job.plan.splits.train(s), job.plan.splits.held_out(s)) for s in job.plan.main]
    search = GridSearchCV(
        KNeighborsClassifier(), {"n_neighbors": KS}, scoring=reference or given, cv=splits
    )
    expected = sign * search.fit(x, y).cv_results_["mean_test_score"]
    scores = found.scores["mine"]
    assert metric.needs == needs
    assert scores.mean == pytest.approx(expected)
    assert found.best == (search.best_index_ if given is not cost else expected.argmin())
    assert np.all((scores.low < scores.mean) & (scores.mean < scores.high))


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (lambda model, x, y: -np.count_nonzero(model.coef_), "reads the model's coef_"),
        (lambda model, x, y: float(hasattr(model, "n_iter_")), "reads the model's n_iter_"),
        (lambda model, x, y: model[-1].score(x, y), "reads a step"),
        (lambda model, x, y: model.score(x + 1, y), "predicts rows other"),
        (sk.make_scorer(sk.mean_squared_error), "the worst candidate would win"),
        (lambda y_true, y_pred: np.mean(y_pred - y_true), "whether greater is better"),
        (sk.f1_score, "does not fit the target"),
        ("no_such.Function", "no_such.Function is not a metric"),
        (3, "is not a scorer"),
    ],
)
def test_a_scorer_that_cannot_be_served_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        choose_metrics([given], job_for(line(30)).dataset)


def test_scorers_of_one_name_are_told_apart():
    scorers = [sk.make_scorer(sk.fbeta_score, beta=beta) for beta in (1, 2)]
    metrics = choose_metrics([*scorers, ("hits", "accuracy")], job_for(blobs(30, 2)).dataset)
    assert [metric.name for metric in metrics] == ["fbeta_score", "fbeta_score_2", "hits"]
