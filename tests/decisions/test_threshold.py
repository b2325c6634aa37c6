"""Fixed and tuned thresholds, costs, and the model that is saved."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import runner
from runner import InputError
from runner.cli.predict import predict_file
from runner.sweep.ranking import compare_folders
from tests.decisions.support import TARGET, cohort, part
from tests.output.support import python
from tests.support import notice_codes, quick

DATA = cohort()
X = DATA.drop(columns="ill")
ONE_LINE = ("model=logistic", "model.grid.C=1")


def job(*settings, data=DATA, **objects):
    return quick(TARGET, "n_jobs=1", *settings, data=data, **objects)


def cost(actual, predicted):
    return np.mean(np.where(actual == "yes", 5, 1) * (actual != predicted))


def scores_of(table):
    return table.filter(regex="_yes$").dropna(axis=1).iloc[:, 0].to_numpy()


def called(scores, threshold):
    return np.where(scores >= threshold, "yes", "no")


@pytest.mark.parametrize("threshold", ["0.2", "tune"])
@pytest.mark.parametrize(
    "settings",
    [
        "k_grid=[5,10]",
        "model=knn,tree,svm cv.n_splits=3",
        "model=svm model.grid.C=1 cv=holdout",
        "model=logistic dataset.group=age nested=2",
        "model=logistic cv=time_series",
        "k_grid=5 cv=lpo cv.max_splits=50",
    ],
)
def test_validation_test_and_model_all_decide_at_the_threshold(settings, threshold):
    result = job(*settings.split(), f"threshold={threshold}", "scoring=cost", "cost.fn=5")
    found, table, test = result.info.threshold, result.predictions, part(result, "test")
    assert found.tuned == (threshold == "tune") and (found.tuned or found.value == 0.2)
    assert (table["predicted"] == called(scores_of(table), found.value)).all()
    assert 0 < (test["predicted"] == "yes").mean() < 1
    assert (result.model.predict(X.iloc[test["row"]]) == test["predicted"]).all()
    assert result.info.test["cost"].value == pytest.approx(cost(test["actual"], test["predicted"]))


def test_a_model_without_probabilities_is_calibrated_only_for_a_fixed_threshold():
    fixed, tuned = (job("model=svm", "cv=holdout", f"threshold={t}") for t in (0.2, "tune"))
    assert fixed.info.threshold.on_probability and "calibrated" in notice_codes(fixed)
    assert not tuned.info.threshold.on_probability and "calibrated" not in notice_codes(tuned)


@pytest.mark.parametrize("positive", ["yes", "no"])
@pytest.mark.parametrize(
    ("scoring", "score"),
    [
        ("accuracy", metrics.accuracy_score),
        ("error", metrics.accuracy_score),
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("f1", metrics.f1_score),
        ("f2", lambda a, b: metrics.fbeta_score(a, b, beta=2)),
        ("mcc", metrics.matthews_corrcoef),
        ("kappa", metrics.cohen_kappa_score),
        ("cost cost.fn=3", lambda a, b: -np.mean(np.where(a, 3, 1) * (a != b))),
        ("sklearn.metrics.matthews_corrcoef", metrics.matthews_corrcoef),
    ],
)
def test_no_other_threshold_does_better_on_the_held_out_rows(scoring, score, positive):
    settings = ("k_grid=15", "threshold=tune", "cv.n_splits=3", f"dataset.positive={positive}")
    held = part(job(*settings, *f"scoring={scoring}".split()), "validation")
    truth, chances = held["actual"] == positive, held[f"probability_{positive}"]
    best = max(score(truth, chances >= cut) for cut in chances.unique())
    assert score(truth, held["predicted"] == positive) == pytest.approx(best)


def test_the_tuned_score_is_that_of_scikit_learn():
    data = cohort(3000)
    result = job(
        *ONE_LINE, "scoring=balanced_accuracy", "threshold=tune", "split.test=0", data=data
    )
    model = make_pipeline(StandardScaler(), LogisticRegression())
    theirs = TunedThresholdClassifierCV(model, cv=list(result.splits()))
    theirs.fit(data.drop(columns="ill"), data["ill"])
    assert result.info.cv.mean == pytest.approx(theirs.best_score_, abs=0.003)
    assert result.info.threshold.value == pytest.approx(theirs.best_threshold_, abs=0.03)


@pytest.mark.parametrize("grid", ["k_grid=25", "k_grid=[9,25,49]"])
def test_on_noise_the_corrected_and_nested_scores_are_at_chance(grid):
    settings = (grid, "scoring=balanced_accuracy", "threshold=tune", "split.test=0", "nested=3")
    found = [job(*settings, "cv.n_splits=4", data=cohort(200, s, 0)).info for s in range(60)]
    name = "balanced_accuracy"
    scores = [[one.cv.mean, one.corrected[name].value, one.nested[name].mean] for one in found]
    cv, corrected, nested = np.mean(scores, axis=0)
    assert cv > corrected + 0.02 and abs(corrected - 0.5) < 0.018 and abs(nested - 0.5) < 0.018


def test_the_baseline_may_call_every_row_positive_too():
    found = job("scoring=f1", "threshold=tune", "k_grid=[9,25]", data=cohort(strength=0)).info
    share = found.dataset.events / found.rows.total
    assert found.baseline["f1"].value == pytest.approx(2 * share / (1 + share), abs=0.01)
    assert not found.against_baseline.p < 0.05


def test_corrupting_the_test_rows_changes_no_threshold():
    settings = (*ONE_LINE, "scoring=f1", "threshold=tune", "split.stratify=false", "cv=kfold")
    clean, spoiled = job(*settings), DATA.copy()
    spoiled.loc[clean.test_rows, ["marker", "ill"]] = [[n, "yes"] for n in clean.test_rows * 1.0]
    again = job(*settings, data=spoiled)
    assert again.info.threshold == clean.info.threshold and again.info.test != clean.info.test


def test_a_ranking_metric_picks_the_winner_and_the_next_one_the_threshold():
    ranked, plain = job("scoring=roc_auc,f1", "threshold=tune"), job("scoring=roc_auc,f1")
    assert ranked.info.threshold.metric == "f1" and ranked.info.best_index == plain.info.best_index
    assert ranked.info.best.scores["f1"].mean > plain.info.best.scores["f1"].mean


def test_final_all_refits_after_the_same_test_score_and_says_so():
    settings = (*ONE_LINE, "threshold=0.2", TARGET, "tracking=none")
    result = runner.run(*settings, "final=all", "output_dir=job", data=DATA)
    assert result.info.test == job(*settings).info.test
    by_hand = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, DATA["ill"])
    saved = joblib.load("job/model.joblib")
    assert saved.predict_proba(X) == pytest.approx(by_hand.predict_proba(X))
    assert runner.load("job").summary["final"] == "all"
    for shown in (repr(result), (result.directory / "report.html").read_text()):
        assert "refitted on all 600 rows" in shown and "probability of 0.2 upwards" in shown

    X.to_csv("new.csv", index=False)
    predict_file("job", "new.csv", "out.csv", probabilities=True)
    out = pd.read_csv("out.csv")
    assert (out["predicted"] == called(out["probability_yes"], 0.2)).all()
    python(
        "import sys; sys.modules['runner'] = None; import joblib, pandas as pd\n"
        "found = joblib.load('job/model.joblib').predict(pd.read_csv('new.csv'))\n"
        "assert (found == pd.read_csv('out.csv')['predicted']).all()"
    )


def test_a_saved_study_with_costs_runs_again_also_with_another_metric():
    first = job("scoring=cost", "cost.fp=3", "threshold=20%", "output_dir=job", "report=false")
    assert job("job/config.yaml").info.test == first.info.test
    assert "set_aside" in notice_codes(job("job/config.yaml", "scoring=f1"))


def test_costs_at_other_prices_are_not_ranked_together():
    for folder, price in (("a", 2), ("b", 9)):
        job("scoring=cost", f"cost.fn={price}", "k_grid=9", f"output_dir={folder}", "report=false")
    with pytest.raises(InputError, match="different prices"):
        compare_folders(["a", "b"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("dataset=iris threshold=tune", "two classes, but .* has 3 classes"),
        ("dataset=diabetes threshold=0.2", "two classes, but .* is a number"),
        ("dataset=iris scoring=cost cost.fn=2", "between two classes"),
        ("dataset=diabetes scoring=cost cost.fn=2", "is for classification"),
        ("cost.fn=5", "it is for scoring=cost"),
        ("scoring=cost", "needs the price"),
        ("scoring=cost cost.fn=0 cost.fp=0", "needs the price"),
        ("scoring=cost cost.fn=-1", "greater than or equal to 0"),
        ("threshold=1.5", "neither a probability"),
        ("threshold=20", "neither a probability"),
        ("threshold=true", "neither a probability"),
        ("threshold=tune scoring=roc_auc", "no threshold changes roc_auc"),
        ("threshold=tune scoring=recall", "every row one class"),
        ("threshold=tune scoring=specificity", "every row one class"),
        ("threshold=tune search.race=true", "Leave one of the two out"),
        ("subgroups=nowhere", "nowhere"),
        ("final=test", "train, all"),
    ],
)
def test_what_has_no_meaning_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        quick(*settings.split())


@pytest.mark.parametrize("settings", ["threshold=0.2", "scoring=cost cost.fn=2"])
def test_an_open_positive_class_must_be_named(settings):
    data = DATA.assign(ill=np.where(DATA["marker"] > DATA["marker"].median(), "left", "right"))
    with pytest.raises(InputError, match=r"dataset\.positive=left"):
        job(*settings.split(), data=data)
    assert job(*settings.split(), "dataset.positive=left", data=data).info.test


@pytest.mark.parametrize(("more", "aim"), [("specificity", "balanced_accuracy"), ("f1", "f1")])
def test_after_a_ranking_metric_sensitivity_is_reported_and_not_tuned_for(more, aim):
    found, same = (
        quick("threshold=tune", "k_grid=9", f"scoring=roc_auc,{names}").info.threshold
        for names in (f"sensitivity,{more}", aim)
    )
    assert found == same
    assert found.metric == aim
