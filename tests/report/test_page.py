import json
import re
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support, roc_auc_score

import runner
from runner.messages import Message, Notice, Private
from runner.output.report.diagram import strips_of
from runner.output.report.errors import errors_over_time
from runner.output.report.page import job_page, notebook_html
from tests.report.support import (
    ODD_COLUMNS,
    ODD_LABELS,
    ODD_TARGET,
    job,
    many_classes,
    odd_frame,
    table,
    visible,
)
from tests.support import notice_codes, quick, script

KINDS = {
    "binary": (),
    "several axes": ("dataset=wine", "model.grid.weights=[uniform,distance]", "model.grid.p=[1,2]"),
    "one candidate": ("dataset=iris", "k_grid=5"),
    "one split": ("dataset=iris", "cv=holdout"),
    "no test set": ("dataset=iris", "split.test=0", "scoring=[f1,log_loss]"),
    "nested": ("dataset=iris", "nested=3", "select=one_se", "cv.n_splits=3"),
    "closed form": ("dataset=iris", "cv=lpo", "preprocess=none", "split.test=0"),
    "pooled": ("dataset=diabetes", "cv=loo", "scoring=r2"),
    "time": ("dataset=series", "cv.gap=24", "cv.window=200"),
    "no K": ("dataset=diabetes", "model=linear", "cv=shuffle", "cv.n_splits=3"),
    "words on the axis": ("dataset=iris", "model=tree", "model.grid.max_depth=[1,2,null]"),
}


@pytest.mark.parametrize("arguments", KINDS.values(), ids=KINDS)
def test_every_kind_of_job_has_a_whole_page_and_figures(arguments):
    result = job(*arguments)
    with warnings.catch_warnings(action="error"):
        page, figures = job_page(result), result.figures
    assert {"Splits", "Columns", "Methods"} <= set(re.findall("<h2>(.*?)</h2>", page))
    assert not re.search(r"\b(nan|inf)\b", visible(page))
    assert page.count("<svg") == len(figures.keys() - {"splits", "confusion"})
    assert ("curve" in figures) == (len(result.summary["candidates"]) > 1)


def test_a_job_writes_its_page_and_a_loaded_job_gives_the_same(tmp_path):
    result = runner.run("tracking=none", "dataset=iris", "output_dir=job")
    page = (tmp_path / "job" / "report.html").read_text(encoding="utf-8")
    assert "no_report" not in notice_codes(result)
    assert "python -m runner job/config.yaml" in page
    assert job_page(runner.load("job")) == page


def test_the_scores_are_those_of_the_summary():
    summary = job().summary
    rows = {row[0].split()[0]: row[1:3] for row in table(job_page(job()), "scores")[1:]}
    test = summary["test"]["accuracy"]
    assert rows["Test"] == [f"{test['value']:.4f}", f"{test['low']:.4f} to {test['high']:.4f}"]
    assert rows["Validation"][0] == f"{summary['best']['scores']['accuracy']['mean']:.4f}"
    assert rows["Baseline"][0] == f"{summary['baseline']['accuracy']['value']:.4f}"


@pytest.mark.parametrize("test", ["0.3", "0"])
def test_matrix_and_class_table_agree_with_scikit_learn(test):
    result = job("dataset=wine", "preprocess=none", f"split.test={test}")
    rows = result.predictions.query("part == 'test'" if float(test) else "part == 'validation'")
    page = job_page(result)
    shown = [[int(cell) for cell in row[1:]] for row in table(page, "confusion")[2:]]
    assert shown == confusion_matrix(rows["actual"], rows["predicted"]).tolist()
    *ratios, counts = precision_recall_fscore_support(rows["actual"], rows["predicted"])
    areas = [roc_auc_score(rows["actual"] == c, rows[f"probability_{c}"]) for c in range(3)]
    shown = np.array([row[1:] for row in table(page, "classes")[1:]], dtype=float)
    np.testing.assert_allclose(shown, np.column_stack([counts, *ratios, areas]), atol=5.1e-4)


def test_the_roc_curve_is_that_of_the_positive_class():
    result = job("scoring=roc_auc")
    area = result.summary["test"]["roc_auc"]["value"]
    assert f"AUC {area:.3f} for malignant" in visible(job_page(result))


@pytest.mark.parametrize("kind", ["binary", "time", "no K", "one split", "nested"])
def test_the_strips_show_the_real_splits(kind):
    result = job(*KINDS[kind])
    *folds, final = strips_of(result)
    total = result.summary["rows"]["total"]
    for strip, (train, held_out) in zip(folds, result.splits(), strict=True):
        assert (strip.trained, strip.held) == (len(train), len(held_out))
        for part, rows in (("train", train), ("held", held_out)):
            share = sum(width for name, width in strip.runs if name == part)
            assert share == pytest.approx(len(rows) / total, abs=0.04)
    assert final.runs[-1] == ("test", len(result.test_rows) / total)


def test_a_gap_in_time_shows_between_training_and_held_out_rows():
    parts = [part for part, _ in strips_of(job(*KINDS["time"]))[5].runs]
    assert parts[:4] == ["unused", "train", "unused", "held"]


def test_names_and_labels_stay_text():
    with warnings.catch_warnings(action="error"):
        page = job_page(quick("dataset.target=-1", data=odd_frame()))
    assert not re.search("<script|<i>a|<b>x", page)
    assert all(name in visible(page) for name in (ODD_TARGET, *ODD_COLUMNS, *ODD_LABELS))


@pytest.mark.parametrize("target", ["$\\frac{$", "</svg><i>", "温度", "a\x00\x1b"])
def test_a_target_stays_text_inside_a_plot(target):
    frame = odd_frame()[["<i>a</i>", "$x$"]].rename(columns={"$x$": target})
    with warnings.catch_warnings(action="error"):
        page = job_page(quick("dataset.target=-1", data=frame))
    plot = re.search("<h3>Residuals.*?</figure>", page, re.S).group()
    assert f"predicted {target}".replace("\x00\x1b", r"\x00\x1b") in visible(plot)


def test_no_feature_value_reaches_the_page():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "salary": random.choice([731942.0, 864217.0, 918273.0], 120) + random.random(120),
            "town": random.choice(["Aberfeldy", "Brechin"], 120),
            "patient_id": [f"P77{row}" for row in range(120)],
            "y": random.choice(["a", "b"], 120),
        }
    )
    page = job_page(quick("dataset.target=y", data=frame))
    assert "salary" in page
    assert not re.search("Aberfeldy|Brechin|P77|731,?942|864,?217", visible(page))


def test_500_classes_give_a_short_page_with_the_worst_first():
    result = quick("k_grid=1..3", "cv.n_splits=3", "split.test=0", data=many_classes())
    page, rows = job_page(result), result.predictions
    wrong = rows[rows["actual"] != rows["predicted"]].groupby(["actual", "predicted"]).size()
    actual, predicted, count = table(page, "confusions")[1]
    assert wrong[actual, predicted] == int(count) == wrong.max()
    f1 = precision_recall_fscore_support(rows["actual"], rows["predicted"], zero_division=0)[2]
    assert float(table(page, "classes")[1][4]) == pytest.approx(f1.min(), abs=5.1e-4)
    assert len(page) < 150_000


def test_1000_candidates_give_a_short_page():
    axes = ("k_grid=1..100", "model.grid.p=[1,1.5,2,3,4]", "model.grid.weights=[uniform,distance]")
    result = quick("dataset=wine", "cv.n_splits=5", *axes)
    page = job_page(result)
    assert "The best 25 of 1,000 candidates" in visible(page)
    assert table(page, "candidates")[1][-1] == "winner"
    assert len(page) < 150_000


def test_the_page_does_not_grow_with_rows_or_folds():
    features = np.random.default_rng(0).normal(size=(100_000, 2))
    data = (features[:, :1], features.sum(axis=1))
    page = job_page(quick("cv=loo", "k_grid=1..3", "split.test=0", "scoring=mae", data=data))
    assert "10 of 100,000 folds are shown" in visible(page)
    assert len(page) < 1_000_000


def test_folds_that_all_score_alike_still_have_a_histogram():
    y = np.arange(120) % 2
    features = y[:, None] + np.random.default_rng(0).normal(0, 0.01, (120, 2))
    result = quick("cv=loo", "split.test=0", "k_grid=1", data=(features, y))
    assert result.figures["folds"].axes[0].patches[0].get_data().values.sum() == 120


def test_a_page_depends_on_neither_earlier_pages_nor_the_callers_style():
    first = job_page(job())
    job_page(job(*KINDS["words on the axis"]))
    job_page(job(*KINDS["no K"]))
    style = {"text.usetex": True, "lines.linewidth": 9, "svg.fonttype": "path"}
    with mpl.rc_context(style):
        before, filters = dict(dict.items(mpl.rcParams)), list(warnings.filters)
        assert job_page(job()) == first
        assert (dict(dict.items(mpl.rcParams)), warnings.filters) == (before, filters)


def test_pages_can_be_made_in_threads():
    results = [job(), job(*KINDS["time"])] * 2
    alone = [job_page(result) for result in results]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(job_page, results)) == alone


def test_matplotlib_loads_only_for_a_report_and_pyplot_never():
    text = (
        "import runner, sys\n"
        "runner.run('tracking=none', 'dataset=iris', 'report=false')\n"
        "assert 'matplotlib' not in sys.modules\n"
        "assert runner.run('tracking=none', 'dataset=iris').figures\n"
        "assert 'matplotlib.pyplot' not in sys.modules\n"
    )
    subprocess.run([sys.executable, *script(text)], check=True)


def test_a_page_shows_no_cell_of_a_notice_also_when_it_is_made_from_a_folder():
    notice = Notice("odd_value", Message("One cell is ", Private("Brechin"), "."))
    result = runner.run("tracking=none", "report=false", "dataset=iris", "output_dir=job")
    result = result.with_notices(notice)
    Path("job/result.json").write_text(json.dumps(result.summary))
    for each in (result, runner.load("job")):
        assert "One cell is [withheld]." in job_page(each)
        assert "Brechin" not in job_page(each)
        assert "Brechin" in notebook_html(each)
    first_release = result.summary | {"notices": [{"code": "odd_value", "message": "Brechin"}]}
    Path("job/result.json").write_text(json.dumps(first_release))
    assert "Brechin" not in job_page(runner.load("job"))
    assert "a notice about odd value" in job_page(runner.load("job"))


def test_long_class_names_stay_apart():
    names = [f"Inflammation of the upper airways, not otherwise specified, type {x}" for x in "ABC"]
    y = np.arange(90) % 3
    features = np.random.default_rng(0).normal(size=(90, 2)) + y[:, None]
    result = quick("k_grid=3", data=(features, np.array(names)[y]))
    page = job_page(result)
    assert [row[0][2:] for row in table(page, "classes")[1:]] == names
    assert [row[0][-6:] for row in table(page, "confusion")[2:]] == ["type A", "type B", "type C"]
    ticks = result.figures["confusion"].axes[0].get_yticklabels()
    assert [tick.get_text()[-6:] for tick in ticks] == ["type A", "type B", "type C"]


def test_each_metric_is_explained():
    page = visible(job_page(job(*KINDS["no test set"])))
    assert "Macro F1 is the harmonic mean of precision and recall for a class, averaged" in page
    assert re.search(r"log loss the mean negative logarithm [^;]*; lower is better", page)


def test_errors_over_time_show_when_a_series_changed():
    random = np.random.default_rng(0)
    x = random.normal(size=400)
    days = pd.date_range("2020-01-01", periods=400)
    frame = pd.DataFrame({"day": days, "x": x, "y": x + 10 * (np.arange(400) >= 360)})
    keys = ("dataset.target=y", "dataset.time=day", "dataset.features=x", "k_grid=3")
    result = quick(*keys, data=frame.sample(frac=1, random_state=0))
    validation, test = errors_over_time(result)
    assert validation.positions.max() < 320 < test.positions.min()
    assert max(*validation.errors, *test.errors[test.positions < 355]) < 1
    assert test.errors[test.positions > 365].min() > 9
    assert "Errors over time" in job_page(result)
    assert "time" not in job().figures
