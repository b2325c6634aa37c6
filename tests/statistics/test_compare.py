import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_moons

from benchmarks.coverage import MANY_K, false_alarms, sweep_on_noise
from runner import InputError
from runner.config.compose import load_config
from runner.inference.compare import compare, holm_factors
from runner.prepare.job import prepare
from tests.statistics.support import blobs, evaluation_of, job_for, line, predictions_of
from tests.support import quick


def evidence(data, *arguments):
    return evaluation_of(job_for(data, "split.test=0", *arguments)).evidence


def test_the_corrected_t_of_scikit_learns_example_on_comparing_models():
    data = make_moons(noise=0.352, random_state=1, n_samples=100)
    shared = ("preprocess=none", "cv=stratified_kfold", "cv.repeats=10", "scoring=roc_auc")
    svc = "model.estimator._target_=sklearn.svm.SVC"
    linear, rbf = (
        evidence(data, *shared, svc, f"model.estimator.kernel={name}") for name in ("linear", "rbf")
    )
    difference = compare([linear, rbf]).differences[0]
    assert (difference.t, difference.p_one_sided) == pytest.approx((0.750, 0.227), abs=5e-4)


@pytest.mark.parametrize("cv", ["kfold", "loo", "holdout", "shuffle", "time_series"])
def test_a_real_difference_is_found_from_saved_evidence(cv):
    jobs = [evidence(line(1500), f"cv={cv}", f"k_grid={k}") for k in (1, 25, 25)]
    for number, job in enumerate(jobs):
        np.savez(f"{number}.npz", **job)
    found = compare([dict(np.load(f"{number}.npz", allow_pickle=False)) for number in range(3)])
    worse, leader, twin = found.differences
    assert (found.leader, leader) == (1, None)
    assert worse.value == jobs[0]["score"] - jobs[1]["score"]
    assert 0 < worse.low < worse.value < worse.high
    assert worse.significant
    assert (twin.value, twin.t, twin.p) == (0, 0, 1)


def test_on_one_split_it_is_the_paired_t_test():
    x, y = line(400)
    jobs = [job_for((x, y), "cv=holdout", "scoring=mae", f"k_grid={k}") for k in (3, 9)]
    errors = [np.abs(predictions_of(job).values[:, 0] - truth_of(job)) for job in jobs]
    found = compare([evaluation_of(job).evidence for job in jobs])
    difference = found.differences[1 - found.leader]
    assert difference.p == pytest.approx(stats.ttest_rel(*errors).pvalue)


def truth_of(job):
    return job.dataset.y[job.plan.train[job.plan.splits.pair_rows]]


def test_a_slow_second_metric_does_not_stand_in_the_way():
    data = blobs(700, 2)
    first = evidence(data, "cv=loo", "k_grid=5")
    second = evidence(data, "cv=loo", "k_grid=5", "scoring=[accuracy,rand_score]")
    assert len(first["influence"]) > len(second["influence"])
    twin = compare([first, second]).differences[1]
    assert (twin.low, twin.high) == pytest.approx((0, 0), abs=1e-7)


def test_the_luck_of_a_larger_grid_counts_against_its_lead():
    data = blobs(100, 2, apart=0)
    one, many = evidence(data, "k_grid=5"), evidence(data, "k_grid=1..40")
    fair = compare([one, many]).differences[0]
    naive = compare([one, many | {"luck": np.array(0.0)}]).differences[0]
    assert fair.value == naive.value < 0
    assert fair.p > naive.p
    assert fair.high == pytest.approx(naive.high + many["luck"])


def test_equally_good_models_are_seldom_told_apart():
    assert false_alarms(("cv.n_splits=5",), 1.6, [MANY_K] * 2, draws=60) <= 0.07


def test_three_folds_do_not_blow_up_the_adjusted_interval():
    jobs = [evidence(blobs(150, 2), "cv.n_splits=3", f"k_grid={k}") for k in range(1, 18, 2)]
    behind = [each for each in compare(jobs).differences if each and each.t]
    quantiles = [(each.high - each.value) * each.t / abs(each.value) for each in behind]
    assert 2 < max(quantiles) <= stats.t.isf(0.025 / 36, 4) + 1e-9


def test_holm():
    p = np.array([0.04, 0.01, 0.03, 0.6])
    assert p * holm_factors(p, 4) == pytest.approx([0.09, 0.04, 0.09, 0.6])


@pytest.mark.parametrize(("signal", "told_apart"), [(0.0, False), (1.0, True)])
def test_the_winner_is_paired_with_the_baseline(signal, told_apart):
    random = np.random.default_rng(0)
    X = random.standard_normal((300, 2))
    y = signal * X[:, 0] + random.standard_normal(300)
    summary = quick("k_grid=[25,49]", data=(X, y)).summary
    paired, baseline = summary["against_baseline"], summary["baseline"]["rmse"]["value"]
    assert paired["value"] == pytest.approx(summary["best"]["scores"]["rmse"]["mean"] - baseline)
    assert paired["low"] < paired["value"] < paired["high"]
    assert (paired["p"] < 0.05) == told_apart


def test_a_metric_that_the_folds_cannot_define_is_refused_before_fitting():
    data = np.random.default_rng(0).random((60, 2)), np.r_[np.arange(20) % 2, np.zeros(40, int)]
    keys = ["cv=time_series", "cv.n_splits=2", "split.test=0", "k_grid=1", "scoring=roc_auc"]
    with pytest.raises(InputError, match="roc_auc is not defined"):
        prepare(load_config(keys), data)


@pytest.mark.parametrize("count", [2, 6, 60])
def test_an_interval_leaves_out_0_just_where_p_is_small(count):
    one, random = evidence(line(200), "k_grid=9"), np.random.default_rng(count)
    jobs = [
        one
        | {
            name: one[name] + 0.01 * random.normal(size=one[name].shape)
            for name in ("folds", "influence")
        }
        | {"score": one["score"] + gap, "luck": np.array(random.uniform(0, 0.05))}
        for gap in np.linspace(0, 2, count)
    ]
    found = compare(jobs).differences[1:]
    assert [each.low > 0 for each in found] == [each.significant for each in found]
    assert found[-1].significant
    assert count == 2 or not found[0].significant


def test_on_noise_a_sweeps_corrected_score_is_chance():
    best, in_its_job, over_all = sweep_on_noise(5, draws=30)
    assert best > in_its_job > 0.54
    assert over_all == pytest.approx(0.5, abs=0.04)
