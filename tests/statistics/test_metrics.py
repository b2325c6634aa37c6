"""The array metrics against scikit-learn's, and the refusals."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn import metrics as sk
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from runner import InputError
from runner.metrics import curves, rowwise
from runner.metrics.held_out import Clusters, HeldOut
from runner.metrics.metric import Response
from runner.metrics.names import choose_metrics
from tests.statistics.support import blobs, job_for, line
from tests.support import means, quick

KS = [1, 4, 9]
FOR_ANY_CLASSES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced_accuracy",
    "f1_macro": "f1_macro",
    "f1_micro": "f1_micro",
    "f1_weighted": "f1_weighted",
    "precision_weighted": "precision_weighted",
    "recall_macro": "recall_macro",
    "jaccard_weighted": "jaccard_weighted",
    "kappa": sk.make_scorer(sk.cohen_kappa_score),
    "error": sk.make_scorer(sk.zero_one_loss),
    "mcc": "matthews_corrcoef",
    "log_loss": "neg_log_loss",
    "brier": sk.make_scorer(
        lambda y, p: np.mean((p - y) ** 2 if p.ndim == 1 else ((p - np.eye(4)[y]) ** 2).sum(1)),
        response_method="predict_proba",
    ),
}
FOR_TWO = {
    **{name: name for name in ("precision", "recall", "f1", "roc_auc", "average_precision")},
    "f2": sk.make_scorer(sk.fbeta_score, beta=2),
    "sensitivity": "recall",
    "ppv": "precision",
    "npv": sk.make_scorer(sk.precision_score, pos_label=0),
    "specificity": sk.make_scorer(sk.recall_score, pos_label=0),
}
FOR_FOUR = {
    **{name: f"{name}_macro" for name in ("precision", "recall", "f1", "jaccard")},
    "roc_auc": "roc_auc_ovr",
    "roc_auc_ovr_weighted": "roc_auc_ovr_weighted",
    "average_precision": sk.make_scorer(
        lambda y, p: sk.average_precision_score(np.eye(4)[y], p), response_method="predict_proba"
    ),
}
FOR_NUMBERS = {
    "rmse": "neg_root_mean_squared_error",
    "mse": "neg_mean_squared_error",
    "mae": "neg_mean_absolute_error",
    "mape": "neg_mean_absolute_percentage_error",
    "r2": "r2",
}
SLOW_FOR_NUMBERS = {
    "median_absolute_error": "neg_median_absolute_error",
    "explained_variance": "explained_variance",
}
SLOW_FOR_CLASSES = {name: name for name in ("top_k_accuracy", "adjusted_rand_score")}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
@pytest.mark.parametrize(
    ("classes", "weights", "scorers"),
    [
        (2, "uniform", FOR_ANY_CLASSES | FOR_TWO),
        (2, "distance", FOR_TWO),
        (4, "uniform", FOR_ANY_CLASSES | FOR_FOUR),
        (4, "distance", FOR_FOUR),
        (4, "distance", SLOW_FOR_CLASSES),
        (0, "uniform", FOR_NUMBERS),
        (0, "uniform", SLOW_FOR_NUMBERS),
    ],
)
def test_means_and_spreads_are_those_of_grid_search(classes, weights, scorers):
    x, y = blobs(61 * classes, classes) if classes else line(122)
    result = quick(
        *("split.test=0", "preprocess=none", "cv.n_splits=4", f"k_grid={KS}"),
        *(f"scoring=[{','.join(scorers)}]", f"model.grid.weights=[{weights}]"),
        data=(x, y),
    )
    model = (KNeighborsClassifier if classes else KNeighborsRegressor)(weights=weights)
    search = GridSearchCV(
        model, {"n_neighbors": KS}, scoring=scorers, refit=False, cv=list(result.splits())
    )
    expected = search.fit(x, y).cv_results_
    for name, scorer in scorers.items():
        sign = -1 if str(scorer).startswith("neg_") else 1
        spreads = [entry["scores"][name]["std"] for entry in result.summary["candidates"]]
        assert means(result, name) == pytest.approx(sign * expected[f"mean_test_{name}"]), name
        assert spreads == pytest.approx(expected[f"std_test_{name}"]), name


def each_row_a_cluster(y, classes, sizes=None):
    clusters = Clusters(np.arange(len(y)), np.full(len(y), 1 / len(y)), "rows", len(y), len(y))
    positive = 1 if classes == 2 else None
    return HeldOut(
        slice(None),
        np.arange(len(y)),
        y,
        np.array(sizes or [len(y)]),
        clusters,
        classes,
        positive,
        0.0,
    )


def one_hot_average_precision(y, p, **weights):
    return sk.average_precision_score(np.eye(3)[y], p, **weights)


@pytest.mark.parametrize(
    ("name", "classes", "reference"),
    [
        ("accuracy", 3, sk.accuracy_score),
        ("f1", 2, sk.f1_score),
        ("specificity", 2, partial(sk.recall_score, pos_label=0)),
        ("precision", 3, partial(sk.precision_score, average="macro")),
        ("f1_weighted", 3, partial(sk.f1_score, average="weighted")),
        ("balanced_accuracy", 3, sk.balanced_accuracy_score),
        ("mcc", 3, sk.matthews_corrcoef),
        ("roc_auc", 3, partial(sk.roc_auc_score, multi_class="ovr")),
        ("average_precision", 3, one_hot_average_precision),
        ("kappa", 3, sk.cohen_kappa_score),
        ("f2", 2, partial(sk.fbeta_score, beta=2)),
        ("rmse", 0, sk.root_mean_squared_error),
        ("r2", 0, sk.r2_score),
    ],
)
def test_a_rows_influence_is_the_slope_of_the_score_in_its_weight(name, classes, reference):
    rng = np.random.default_rng(0)
    x, y = blobs(30, classes) if classes else line(30)
    [metric] = choose_metrics([name], job_for((x, y)).dataset)
    if metric.needs == "values":
        y_pred = rng.integers(classes, size=30) if classes else y + rng.normal(size=30)
        given = y_pred[:, None]
    else:
        votes = rng.multinomial(3, [1 / 3] * 3, size=30)
        y_pred, given = votes / 3, Response(votes, np.full(30, 3.0), votes.argmax(axis=1))
    result = metric.measure(each_row_a_cluster(y, classes), given)

    nudged = [reference(y, y_pred, sample_weight=1 + 1e-6 * row) for row in np.eye(30)]
    slopes = (np.array(nudged) - reference(y, y_pred)) / 1e-6
    assert result.influence[:, 0] == pytest.approx(slopes, abs=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_areas_rank_decision_values_with_ties_and_count_only_complete_folds(seed):
    rng = np.random.default_rng(seed)
    y = np.concatenate([rng.permutation(20) % 2, np.zeros(5, int), rng.permutation(15) % 2])
    decision = rng.integers(-3, 3, size=40).astype(float)
    scores = Response(np.column_stack([-decision, decision]), None, decision > 0)
    for area, reference in [
        (curves.roc, sk.roc_auc_score),
        (curves.precision_recall, sk.average_precision_score),
    ]:
        result = curves.area_under(area, 0, False, each_row_a_cluster(y, 2, [20, 5, 15]), scores)
        folds = [reference(y[rows], decision[rows]) for rows in (slice(20), slice(25, 40))]
        assert result.defined.tolist() == [True, False, True]
        assert result.folds[:, 0] == pytest.approx(folds)
        assert result.mean == pytest.approx([reference(y, decision)])


def test_sums_do_not_depend_on_the_block_size(monkeypatch):
    arguments = ("cv.repeats=4", "scoring=[rmse,mae,r2]", f"k_grid={KS}")
    whole = quick(*arguments, data=line(90))
    monkeypatch.setattr(rowwise, "BLOCK_CELLS", 1)
    blocks = quick(*arguments, data=line(90))
    assert blocks.scores["value"].to_numpy() == pytest.approx(whole.scores["value"].to_numpy())
    for name, scores in whole.summary["best"]["scores"].items():
        assert blocks.summary["best"]["scores"][name] == pytest.approx(scores)


def test_scikit_learns_names_for_errors_give_positive_errors():
    names = ["neg_mean_squared_error", "mse", "neg_median_absolute_error"]
    metrics = choose_metrics(names, job_for(line(30)).dataset)
    assert [metric.name for metric in metrics] == ["mse", "median_absolute_error"]
    assert not any(metric.greater_is_better for metric in metrics)


def test_a_slow_scorer_takes_the_declared_positive_class():
    x, y = blobs(200, 2, apart=0.7)
    arguments = ("scoring=[positive_likelihood_ratio,recall,specificity]", "k_grid=5", "cv=holdout")
    result = quick(*arguments, "dataset.positive=0", data=(x, y))
    [ratio], [recall], [specificity] = (means(result, m["name"]) for m in result.summary["metrics"])
    assert ratio == pytest.approx(recall / (1 - specificity))


@pytest.mark.parametrize(
    ("data", "name", "said"),
    [
        (blobs(30, 2), "rmse", "is for regression"),
        (blobs(30, 2), "neg_max_error", "is for regression"),
        (line(30), "f1", "is for classification"),
        (line(30), "rand_score", "is for classification"),
        (blobs(30, 2), "acuracy", "Did you mean accuracy"),
        (blobs(30, 3), "f1_samples", "does not fit the target"),
        (blobs(30, 3), "positive_likelihood_ratio", "does not fit the target"),
        (line(30), "neg_mean_poisson_deviance", "does not fit the target"),
    ],
)
def test_a_metric_that_does_not_fit_is_refused_before_any_fit(data, name, said):
    with pytest.raises(InputError, match=said):
        job_for(data, f"scoring={name}")


def test_a_metric_of_the_positive_class_asks_which_that_is():
    dataset = replace(job_for(blobs(30, 2)).dataset, positive_is_guess=True)
    assert choose_metrics(["roc_auc", "f1_macro", "kappa"], dataset)
    with pytest.raises(InputError, match=r"dataset\.positive=0 or dataset\.positive=1"):
        choose_metrics(["accuracy", "ppv"], dataset)
