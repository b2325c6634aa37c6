import re

import numpy as np
import pandas as pd
import pytest

import runner
from runner.config.compose import load_config
from runner.experiment import prepare
from runner.output.results import text
from runner.output.results.schema import Estimate
from runner.output.terminal import format_locations, format_plan, format_result
from tests.support import quick


def line_with(words, shown):
    (line,) = [line for line in shown.splitlines() if words in line]
    return line


def test_the_summary_shows_the_winner_and_its_scores_side_by_side():
    result = quick("nested=3")
    shown, summary = format_result(result), result.summary
    assert "positive class: malignant" in shown
    k, mean = line_with("<- winner", shown).split()[:2]
    assert int(k) == summary["best"]["params"]["n_neighbors"]
    assert mean == f"{summary['best']['scores']['accuracy']['mean']:.4f}"
    lines = shown.splitlines()
    header = lines.index(line_with("Baseline", shown))
    values, ends = (re.findall(r"\d\.\d+", line) for line in lines[header + 1 : header + 3])
    kinds = [summary[kind]["accuracy"] for kind in ("baseline", "corrected", "nested", "test")]
    kinds.insert(1, summary["best"]["scores"]["accuracy"])
    assert " ".join(lines[header].split()) == "Baseline Cross-validation Bias-corrected Nested Test"
    assert values == [f"{each.get('value', each.get('mean')):.4f}" for each in kinds]
    assert ends == [f"{each[end]:.4f}" for each in kinds for end in ("low", "high")]


@pytest.mark.parametrize(
    "grid",
    [
        ["k_grid=1..400"],
        ["k_grid=1..250", "model.grid.weights=[uniform,distance]", "model.grid.p=[1,2]"],
    ],
)
def test_a_large_grid_fits_one_screen(grid):
    shown = format_result(quick("cv=kfold", "cv.n_splits=9", *grid))
    assert len(shown.splitlines()) <= 30
    assert max(map(len, shown.splitlines())) <= text.WIDTH
    assert "<- winner" in shown


def test_the_locations_name_the_files_and_how_to_open_the_link(store):
    result = runner.run("dataset=iris", "report=false", "output_dir=job")
    files, link, hint = format_locations(result).splitlines()
    assert files.split() == ["Files", "job"]
    assert result.summary["mlflow"]["run_id"] in link
    assert "`python -m runner ui`" in hint


def test_pooled_scores_are_called_so():
    assert "f1 (pooled)" in format_result(quick("cv=loo", "scoring=f1", "k_grid=[3,5]"))


def test_users_text_cannot_steer_the_terminal():
    x = np.random.default_rng(0).normal(size=40)
    labels = np.where(x > 0.5, "\x1b[31mred", "\u202eback")
    frame = pd.DataFrame({"x": x, "\x1b]0;title\x07": None, "y": labels})
    job = prepare(load_config(["dataset.target=y"]), frame)
    for shown in (format_plan(job), format_result(quick("dataset.target=y", data=frame))):
        assert shown.replace("\n", "").isprintable()
        assert r"\x1b[31mred" in shown
        assert r"\x1b]0;title\x07" in shown


def test_the_plan_shows_roles_sides_and_fits():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=100), "who": np.arange(100) // 4})
    frame["y"] = np.where(frame.who % 2, "odd", "even")
    arguments = ["dataset.target=y", "dataset.group=who", "cv.n_splits=4", "k_grid=[1,3,5]"]
    shown = format_plan(prepare(load_config([*arguments, "engine=refit"]), frame))
    assert line_with("  group ", shown).split()[:2] == ["group", "who"]
    assert re.search(r"test +80 in 20 groups +20 in 5 groups +even: \d+, odd: \d+", shown)
    assert "3 candidates x 4 splits = 12 fits" in shown


@pytest.mark.parametrize("score", [0.97, 54.321, 123456.7, 0.000123, 4.2e9])
def test_scores_of_any_size_keep_their_digits(score):
    spec = text.precision(Estimate(value=score))
    assert float(text.number(score, spec).replace(",", "")) == pytest.approx(score, rel=1e-3)
