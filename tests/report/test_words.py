import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from runner.cli import execute
from runner.output.report.methods import methods
from runner.output.results.overfitting import fit
from runner.output.results.schema import NestedMean
from runner.output.results.verdict import conclusion, explanation, headline
from tests.report.support import job
from tests.support import quick


def test_the_headline_gives_the_test_score():
    summary = job().info
    k, value = summary.best.params["n_neighbors"], summary.test["accuracy"].value
    assert headline(summary) == (
        f"K-nearest neighbours with K = {k} scores {value:.4f} accuracy on 114 unseen test rows."
    )
    assert "beats guessing" in explanation(summary)


def test_without_a_test_the_headline_is_not_the_winners_lucky_score():
    random = np.random.default_rng(1)
    summary = quick("split.test=0", data=(random.normal(size=(80, 5)), np.arange(80) % 2)).info
    assert f"{summary.corrected['accuracy'].value:.4f}" in headline(summary)
    assert "does not clearly beat guessing" in explanation(summary)


def test_the_wide_interval_of_few_outer_folds_does_not_hide_a_gain_over_the_baseline():
    summary = job().info.replace(nested={"accuracy": NestedMean(mean=0.9, low=0.1, high=1.0)})
    assert "In validation the model beats" in explanation(summary)


def test_a_larger_error_than_the_baselines_is_called_worse():
    random = np.random.default_rng(0)
    summary = quick("k_grid=1", data=(random.normal(size=(999, 3)), random.normal(size=999))).info
    assert "does worse than always predicting the mean" in explanation(summary)


@pytest.mark.parametrize(
    ("arguments", "said", "unsaid"),
    [
        (
            (),
            ["114 rows (20%), stratified", "K = 1, 3, …, 49", "“malignant”", "Euclidean"],
            ["one-hot", "median", "Nested"],
        ),
        (
            ("dataset=iris", "split.stratify=false", "preprocess=none", "ties=first", "seed=7"),
            ["30 rows (20%) was held out", "left unscaled", "by row order", "seed 7"],
            ["standardised", "stratified by class"],
        ),
        (
            ("dataset=series", "model=linear", "cv.gap=24"),
            ["The last 200 rows", "ridge regression", "lowest mean RMSE", "gap 24"],
            ["random sample", "Euclidean"],
        ),
        (
            ("dataset=iris", "split.test=0", "k_grid=5", "cv=loo", "scoring=f1"),
            ["No test set", "pooled macro F1", "leave-one-out"],
            ["selected", "bias correction", "evaluated once"],
        ),
        (
            ("dataset=iris", "nested=3", "select=one_se", "model.estimator.p=1"),
            ["3 outer folds", "within one standard error", "p = 1"],
            ["Euclidean"],
        ),
    ],
)
def test_the_methods_say_what_the_job_did_and_no_more(arguments, said, unsaid):
    paragraph = methods(job(*arguments).info)
    assert [words for words in said if words not in paragraph] == []
    assert [words for words in unsaid if words in paragraph] == []


def test_the_methods_name_groups_gaps_categories_and_a_test_file(tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "subject": np.arange(160) // 4,
            "dose": np.where(np.arange(160) % 9, random.normal(size=160), np.nan),
            "arm": random.choice(["a", "b"], 160),
            "y": random.normal(size=160),
        }
    )
    frame[:120].to_csv(tmp_path / "a.csv", index=False)
    frame[120:].to_csv(tmp_path / "b.csv", index=False)
    keys = ("path=a.csv", "test_path=b.csv", "target=y", "group=subject")
    paragraph = methods(quick(*(f"dataset.{key}" for key in keys)).info)
    for words in ("“subject”", "replaced by the median", "one-hot", "separate file of 40 rows"):
        assert words in paragraph


def test_a_vector_column_counts_as_its_numbers():
    vectors = list(np.random.default_rng(0).normal(size=(40, 6)))
    frame = pd.DataFrame({"embedding": vectors, "y": [0, 1] * 20})
    assert "from 6 features" in methods(quick("dataset.target=y", data=frame).info)


def test_a_class_that_is_never_found_is_named_with_a_better_metric():
    y = np.where(np.arange(600) % 20, "well", "ill")
    data = np.random.default_rng(0).normal(size=(600, 2)), y
    summary = quick("k_grid=25", data=data).info
    for said in (conclusion(summary), explanation(summary)):
        assert "never finds the class “ill” (0 of 24 validation rows)" in said
        assert "scoring=balanced_accuracy" in said
    repeated = quick("k_grid=25", "split.test=0", "cv.repeats=2", data=data).info
    assert "(0 of 30 validation rows)" in conclusion(repeated)
    assert "never finds" not in conclusion(job().info)


@pytest.mark.parametrize(
    ("grid", "side"), [("1", "overfitting"), ("[1,40]", "neither"), ("[300,440]", "underfitting")]
)
def test_the_side_that_the_winner_is_on(grid, side):
    random = np.random.default_rng(0)
    x = random.uniform(-3, 3, (500, 1))
    data = x, np.sin(x[:, 0]) + random.normal(0, 0.5, 500)
    assert fit(quick(f"k_grid={grid}", "split.test=0", data=data).info).side == side


def test_a_nearly_perfect_fit_is_not_called_underfitted_and_its_baseline_reads_plainly():
    x = np.random.default_rng(0).normal(size=(300, 2))
    result = quick("model=ridge", data=(x, x @ [100, 30]))
    assert fit(result.info).side == "neither"
    assert re.search(r"the baseline \(\d+\.?\d*\)", conclusion(result.info))


def test_the_methods_of_a_sweeps_job_mention_the_others():
    assert execute(["-m", "dataset=iris", "k_grid=3,5", "tracking=none", "output_dir=sweep"]) == 0
    assert "one of 2 jobs of a sweep that differed in k_grid" in Path(
        "sweep/1/report.html"
    ).read_text("utf-8")
    assert "sweep" not in methods(job().info)
