from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate, validation_curve
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.coverage import kept
from benchmarks.simulation import Problem
from runner.engines.predictions import ClassScores, Predictions
from runner.inference.compare import compare
from runner.inference.selection import SelectionRule
from runner.metrics.held_out import held_out_by
from runner.metrics.measure import measure, of_choices
from tests.statistics.support import blobs, evaluation_of, job_for, line, predictions_of
from tests.support import means, notice_codes, quick

ALL_ROWS = ("split.test=0", "preprocess=none")


def test_equal_means_tie_exactly_and_the_first_wins():
    job = job_for(blobs(70, 2), *ALL_ROWS, "cv=kfold", "k_grid=1..40")
    truth = job.dataset.y[job.plan.splits.pair_rows][:, None]
    wrong = np.random.default_rng(0).permuted(np.tile(np.arange(70) < 23, (40, 1)), axis=1).T
    found = evaluation_of(job, Predictions(np.where(wrong, 1 - truth, truth), ""))
    assert len(set(found.scores["accuracy"].folds.mean(axis=0))) > 1
    assert len(set(found.scores["accuracy"].mean)) == 1
    assert found.best == 0


@pytest.mark.parametrize(("data", "sign"), [(blobs(200, 2), 1), (line(200), -1)])
def test_one_se_takes_the_largest_k_within_a_standard_error(data, sign):
    found = evaluation_of(job_for(data, "k_grid=1..139:6", "select=one_se"))
    [scores] = found.scores.values()
    merit = sign * scores.mean
    error = scores.folds[:, merit.argmax()].std(ddof=1) / np.sqrt(10)
    assert found.best == np.flatnonzero(merit >= merit.max() - error).max() > merit.argmax()


def test_among_equally_simple_candidates_the_best_wins():
    rule = SelectionRule(
        1, tolerance=np.full(4, 0.1), simplicity=np.array([0, 1, 1, 2]), models=np.zeros(4)
    )
    assert rule.choose(np.array([0.9, 0.82, 0.85, 0.7])) == 2


@pytest.mark.parametrize("cv", ["kfold", "loo", "holdout"])
def test_only_near_candidates_are_level_with_the_winner(cv):
    found = evaluation_of(job_for(line(1000), f"cv={cv}", "k_grid=[1,24,25]"))
    assert {found.best, *found.level_with_best} == {1, 2}


def test_a_clear_winner_has_no_luck_to_take_out():
    found = evaluation_of(job_for(line(1000), "k_grid=[1,25]", "scoring=[rmse,r2]"))
    for name, scores in found.scores.items():
        assert found.corrected[name].value == pytest.approx(scores.mean[1])


def test_a_second_metric_is_corrected_for_luck_and_not_for_what_the_losers_score():
    found = evaluation_of(job_for(blobs(2000, 300), "k_grid=[1,5]", "scoring=[accuracy,roc_auc]"))
    accuracy, auc = found.scores.values()
    assert found.corrected["accuracy"].value < accuracy.mean[found.best]
    assert np.ptp(auc.mean) > 0.1
    assert found.corrected["roc_auc"].value == pytest.approx(auc.mean[found.best], abs=0.01)


def test_a_lone_candidate_has_no_corrected_score():
    assert quick("k_grid=5").summary["corrected"] is None


def test_nested_scores_are_those_of_a_grid_search_inside_each_outer_fold():
    x, y = blobs(150, 2, apart=0.7)
    scoring, ks = ["roc_auc", "accuracy"], [1, 5, 11, 25]
    arguments = ("nested=3", "cv.n_splits=4", f"k_grid={ks}", f"scoring=[{','.join(scoring)}]")
    nested = evaluation_of(job_for((x, y), *ALL_ROWS, *arguments)).nested

    outer, inner = (StratifiedKFold(n, shuffle=True, random_state=0) for n in (3, 4))
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": ks}, scoring="roc_auc", cv=inner)
    expected = cross_validate(search, x, y, scoring=scoring, cv=outer, return_estimator=True)
    assert nested.choices == tuple(fitted.best_index_ for fitted in expected["estimator"])
    assert len(set(nested.choices)) > 1
    for name in scoring:
        assert nested.outer[name] == pytest.approx(expected[f"test_{name}"])
        assert nested.scores[name].value == pytest.approx(expected[f"test_{name}"].mean())


def test_an_outer_folds_rows_take_no_part_in_its_choice():
    job = job_for(line(120), "split.test=0", "nested=3", "k_grid=1..9")
    y, numbers = job.dataset.y.copy(), job.dataset.numbers.copy()
    rows = job.plan.train[job.plan.splits.held_out(job.plan.outer[0].split)]
    y[rows], numbers[rows] = 100, 3 * numbers[rows] + 1
    spoilt = replace(job, dataset=replace(job.dataset, y=y, numbers=numbers))
    before, after = (evaluation_of(one).nested.inner for one in (job, spoilt))
    assert after[0] == pytest.approx(before[0], rel=1e-12)
    assert after[1] != pytest.approx(before[1])


@pytest.mark.parametrize(
    ("ks", "noticed"), [("[1,2,3]", True), ("[150,200,250]", True), ("[1,15,250]", False)]
)
def test_a_winner_at_the_edge_of_the_grid_is_noticed(ks, noticed):
    assert ("grid_edge" in notice_codes(quick(f"k_grid={ks}", data=line(400)))) == noticed


def test_k_of_one_is_no_edge():
    x = np.random.default_rng(0).normal(size=(300, 1))
    result = quick("k_grid=[1,30,60]", data=(x, np.sin(5 * x[:, 0])))
    assert result.summary["best"]["params"] == {"n_neighbors": 1}
    assert "grid_edge" not in notice_codes(result)


@pytest.mark.parametrize("cv", ["kfold", "time_series"])
def test_training_scores_are_those_of_validation_curve(cv):
    x, y = blobs(100, 2, apart=0.5)
    job = job_for(
        (x, y), *ALL_ROWS, f"cv={cv}", "cv.n_splits=3", "k_grid=[1,9]", "scoring=[f1,roc_auc]"
    )
    splits = [(job.plan.splits.train(s), job.plan.splits.held_out(s)) for s in job.plan.main]
    fits = [
        [(KNeighborsClassifier(k).fit(x[rows], y[rows]), x[rows]) for rows, _ in splits]
        for k in (1, 9)
    ]
    chances = [np.vstack([model.predict_proba(rows) for model, rows in each]) for each in fits]
    training = Predictions(
        np.column_stack([each.argmax(axis=1) for each in chances]),
        "",
        lambda wanted: ((c, ClassScores(chances[c], np.ones(len(chances[c])))) for c in wanted),
    )
    found = evaluation_of(job, replace(predictions_of(job), training=training))
    for name, scores in found.training_scores.items():
        expected, _ = validation_curve(
            KNeighborsClassifier(),
            x,
            y,
            param_name="n_neighbors",
            param_range=[1, 9],
            cv=splits,
            scoring=name,
        )
        assert scores == pytest.approx(expected.mean(axis=1))
    assert list(found.training_scores) == ["f1", "roc_auc"]


def test_leave_p_out_in_closed_form_is_scored_from_expected_losses():
    x = np.array([[0.0], [1], [3], [7], [12], [20], [30], [44]])
    arguments = (*ALL_ROWS, "cv=lpo", "cv.p=3", "k_grid=3", "dataset.features=[0]")
    classes = quick(*arguments, data=(x, np.array([0, 0, 1, 0, 1, 1, 0, 1])))
    numbers = quick(*arguments, "dataset.task=regression", data=(x, [1, 2, 2, 5, 4, 9, 7, 10]))
    assert means(classes) == pytest.approx([1 - 107 / 168])
    assert means(numbers, "rmse") == pytest.approx([np.sqrt(2995 / 378)])


def test_one_se_stays_within_the_best_candidates_model():
    rule = SelectionRule(1, np.full(3, 0.1), np.array([0, 1, 9]), models=np.array([0, 0, 1]))
    assert rule.choose(np.array([0.9, 0.85, 0.89])) == 1


def test_the_possible_winners_keep_the_best_and_few_that_are_clearly_worse():
    best, worse = kept(Problem(300, 1.6), ["cv.n_splits=5"], draws=40)
    assert best >= 0.95
    assert worse <= 0.3


def test_each_models_best_is_that_of_its_own_job_and_agrees_with_the_possible_winners():
    data, names = line(200), ["knn", "linear", "tree"]
    found = evaluation_of(job_for(data, f"model={','.join(names)}", "cv.n_splits=5"))
    alone = [evaluation_of(job_for(data, f"model={name}", "cv.n_splits=5")) for name in names]
    expected = compare([each.evidence for each in alone]).differences
    for one, own, difference in zip(found.by_model, alone, expected, strict=True):
        assert found.scores["rmse"].mean[one.best] == pytest.approx(
            own.scores["rmse"].mean[own.best]
        )
        if one.best == found.best:
            assert one.difference is difference is None
        else:
            assert vars(one.difference) == pytest.approx(vars(difference))
            assert (one.best in found.level_with_best) != difference.significant


def test_nested_choices_may_mix_probabilities_and_decision_values():
    job = job_for(blobs(90, 2), *ALL_ROWS, "nested=3", "k_grid=[5,9]", "scoring=roc_auc")
    y = job.dataset.y[job.plan.train[job.plan.splits.pair_rows]]
    noisy = y + np.random.default_rng(0).normal(size=len(y))
    chance = expit(noisy)
    kinds = [
        ClassScores(7 * np.column_stack([1 - chance, chance]), np.full(len(y), 7.0)),
        ClassScores(50 * np.column_stack([-noisy, noisy]), None),
    ]
    predictions = Predictions(np.column_stack([y, y]), "", lambda cs: ((c, kinds[c]) for c in cs))
    held = held_out_by(job.dataset, job.plan, np.array([f.split for f in job.plan.outer]), 8)
    chosen = of_choices(predictions, held.pairs, np.repeat([0, 1, 0], held.sizes), job.metrics)
    [found] = measure([(job.metrics[0], replace(held, pairs=slice(None)))], chosen)
    expected = [roc_auc_score(y[pairs], noisy[pairs]) for pairs in np.split(held.pairs, 3)]
    assert found.folds[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize(("sample", "said"), [((), True), (("search.n=4",), False)])
def test_the_end_of_a_sample_is_not_called_the_edge_of_the_grid(sample, said):
    found = evaluation_of(job_for(line(300), "k_grid=[60,80,100,120,140,160]", *sample))
    assert ("grid_edge" in [notice.code for notice in found.notices]) == said


def test_a_constant_prediction_has_one_score_in_training_and_in_validation():
    x, y = np.random.default_rng(0).random((1000, 2)), np.arange(1000) < 75
    found = evaluation_of(job_for((x, y), "k_grid=301", "split.test=0"))
    assert found.training == pytest.approx(found.scores["accuracy"].mean, abs=0.003)
