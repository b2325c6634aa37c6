from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import kstest

from runner.diagnostics import permutation
from runner.diagnostics.permutation import exchange_for, permutation_test
from runner.messages import InputError
from runner.parallel import checkpoints
from runner.parallel.workers import Workers
from tests.diagnostics.support import ALL_ROWS, job_for, settings, table
from tests.support import quick

SEVERAL = ["model=knn,naive_bayes", "k_grid=[3,8]", "threshold=tune", "scoring=f1"]


def outcome(job, count):
    return permutation_test(job, count, Workers(1))


@pytest.mark.parametrize(
    ("classes", "arguments"),
    [
        (3, ["k_grid=[1,4]", "model.grid.weights=[uniform,distance]", "scoring=log_loss"]),
        (0, ["k_grid=[1,4,9]", "select=one_se"]),
        (0, ["model=ridge"]),
        (2, SEVERAL),
    ],
)
def test_each_permutation_scores_as_a_job_on_those_labels_would(classes, arguments):
    frame = table(60, classes).round(0 if classes == 3 else 6).assign(fold=np.arange(60) % 3)
    arguments = [*arguments, ALL_ROWS, "cv.column=fold", "dataset.duplicates=keep"]
    job = job_for(frame, *arguments)
    found, exchange = outcome(job, 2), exchange_for(job)
    labels = [frame.y, *(exchange.draw(np.random.default_rng([0, 4, n])) for n in (1, 2))]
    jobs = [quick(*settings(*arguments, "engine=refit"), data=frame.assign(y=y)) for y in labels]
    assert [found.score, *found.permuted] == pytest.approx([each.info.cv.mean for each in jobs])


def test_neighbours_and_sums_are_not_computed_for_each_permutation(monkeypatch):
    monkeypatch.setattr(permutation, "_one_by_one", None)
    result = quick(*settings("model=knn,ridge", "permutations=99"), data=table(80, 0))
    assert (result.info.permutation.p, result.info.permutation.count) == (0.01, 99)
    assert "Better than chance (p = 0.01)" in repr(result)


def test_p_is_uniform_on_noise():
    """With the true labels in stratified folds and permuted ones not, it would be too small."""
    job = job_for(table(40), ALL_ROWS, "k_grid=[5,15,25]", "scoring=brier", "cv.n_splits=10")
    p = []
    for seed in range(60):
        noise = np.random.default_rng(seed).normal(size=(40, 3))
        p.append(outcome(replace(job, dataset=replace(job.dataset, numbers=noise)), 9).p)
    assert kstest(p - np.random.default_rng(0).uniform(0, 0.1, 60), "uniform").pvalue > 0.01


def by_site(labels, sizes):
    site = np.repeat(np.arange(len(sizes)), sizes)
    frame = table(len(site)).assign(site=site)
    return frame if labels is None else frame.assign(y=np.asarray(labels)[site])


def draws(frame, *arguments):
    job = job_for(frame, ALL_ROWS, "cv.n_splits=4", *arguments)
    exchange, random = exchange_for(job), np.random.default_rng(0)
    return exchange, [frame.assign(y=exchange.draw(random)) for _ in range(20)]


def test_labels_that_vary_within_groups_stay_in_their_group():
    frame = by_site(None, range(4, 16))
    exchange, permuted = draws(frame, "dataset.group=site")
    assert exchange.scheme == "within groups"
    for each in permuted:
        assert each.groupby("site").y.sum().equals(frame.groupby("site").y.sum())
        assert not each.y.equals(frame.y)


def test_labels_of_whole_groups_move_whole_between_groups_of_like_size():
    frame = by_site([0, 0, 0, 1] * 3 + [1, 1, 1, 0] * 3, [2] * 12 + [9] * 12)
    frame.loc[0, "y"] = 1  # one mixed group changes nothing for the others
    exchange, permuted = draws(frame, "dataset.group=site")
    assert exchange.scheme == "between groups"
    assert frame.assign(fold=exchange.splits.folds[0]).groupby("site").fold.nunique().max() == 1
    for each in permuted:
        assert each.groupby("site").y.nunique().tolist() == [2] + [1] * 23
        assert each.y.sum() == frame.y.sum()
        assert not each.y.equals(frame.y)


@pytest.mark.parametrize("strategy", ["cv=stratified_kfold", "cv=loo"])
def test_folds_stay_as_balanced_as_they_were(strategy):
    frame = table(42, 3)
    job = job_for(frame, ALL_ROWS, strategy)
    exchange = exchange_for(job)

    def counts(y):
        return sorted(np.bincount(y[job.plan.splits.held_out(s)]).tolist() for s in job.plan.main)

    y = exchange.draw(np.random.default_rng(0))
    assert counts(y) == counts(exchange.y)
    assert np.mean(y != exchange.y) > 0.4


def test_the_test_rows_take_no_part():
    job = job_for(table(80), "k_grid=[1,5]")
    y, numbers = job.dataset.y.copy(), job.dataset.numbers.copy()
    y[job.plan.test], numbers[job.plan.test] = 0, 1e6
    other = replace(job, dataset=replace(job.dataset, y=y, numbers=numbers))
    assert np.array_equal(outcome(job, 9).permuted, outcome(other, 9).permuted)


def test_finished_permutations_are_not_fitted_again(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_PER_FILE", 0)
    job = job_for(table(40), "model=tree", "cv.n_splits=2")
    first = permutation_test(job, 3, Workers(1, tmp_path))
    monkeypatch.setattr(permutation, "_winning_scores", None)
    assert np.array_equal(permutation_test(job, 3, Workers(1, tmp_path)).permuted, first.permuted)


@pytest.mark.parametrize(
    ("frame", "arguments", "cause"),
    [
        (table(60).assign(day=range(60)), ["dataset.time=day"], "time order"),
        (table(60), ["cv=time_series"], "time order"),
        (by_site([0] * 9 + [1] * 9, [2] * 9 + [9] * 9), ["dataset.group=site"], "differ too much"),
        (table(60), ["permutations=true"], "takes a number"),
        (table(60), ["permutations=-1"], "greater than or equal to 0"),
    ],
)
def test_refusals(frame, arguments, cause):
    asked = [] if arguments[0].startswith("permutations") else ["permutations=9"]
    with pytest.raises(InputError, match=cause):
        job_for(frame, *asked, *arguments)
