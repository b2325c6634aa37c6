import re
import shlex
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import runner
from runner.cli import execute
from runner.config.compose import load_config
from runner.output.results import text
from runner.output.results.schema import Estimate
from runner.output.results.verdict import conclusion
from runner.output.terminal.job import format_conclusion, format_ending, format_result
from runner.output.terminal.plan import format_plan
from runner.prepare.job import prepare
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
    assert len(shown.splitlines()) <= 28
    assert max(map(len, shown.splitlines())) <= text.WIDTH
    assert "<- winner" in shown


def test_the_locations_name_the_files_and_how_to_open_the_link(store):
    result = runner.run("dataset=iris", "report=false", "output_dir=job")
    files, link, hint = format_ending(result).split("\n\n")[0].splitlines()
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


def test_the_command_ends_in_the_number_to_report(capsys):
    execute(["dataset=iris", "tracking=none", "report=false", "output_dir=job"])
    result, out = runner.load("job"), capsys.readouterr().out
    test, last = result.info.test["accuracy"], out.strip().split("\n\n")[-1]
    assert " ".join(last.split()) == (
        f"Report accuracy {test.value:.4f} (95% interval {test.low:.4f} to {test.high:.4f}) on 30 "
        "unseen test rows; in validation the model beats the baseline (0.3333)."
    )
    assert repr(result).endswith(format_conclusion(result))
    assert "read from its folder" in repr(result)
    assert "read from its folder" not in out


def test_a_validation_set_has_its_own_size():
    shown = format_result(quick("experiment=holdout_60_20_20"))
    assert "341 training rows, 114 validation rows, 114 test rows" in shown


def test_every_candidate_and_every_fold_can_be_shown():
    result = quick("dataset=wine", "k_grid=1..30", "cv.n_splits=4")
    shown = format_result(result, show=("all", "folds"))
    assert len(re.findall(r"(?m)^ +\d+( +\d\.\d+){3} to ", shown)) == 30
    tables = [block.splitlines()[2:] for block in shown.split("\n\n") if block.startswith("Folds")]
    scores = np.hstack([np.array([row.split()[1:] for row in rows], float) for rows in tables])
    np.testing.assert_allclose(scores, result.fold_scores["accuracy"], atol=5.1e-5)
    assert max(map(len, shown.splitlines())) <= text.WIDTH


def numbers_in(listing):
    stretches = [[int(end) for end in part.split("..")] for part in listing.split(", ")]
    return [number for ends in stretches for number in range(ends[0], ends[-1] + 1)]


@pytest.mark.parametrize("strategy", [["cv.n_splits=3"], ["cv=lpo", "cv.p=2", "preprocess=none"]])
def test_the_plan_of_a_tiny_table_lists_the_rows_of_each_fold(strategy):
    data = np.random.default_rng(0).normal(size=(10, 2)), np.arange(10) % 2
    arguments = ["k_grid=1", *strategy]
    shown = format_plan(prepare(load_config(arguments, in_memory=True), data))
    lines = shown[shown.index("holds out") :].split("\n\n")[0].splitlines()[1:]
    test, *folds = [list(map(numbers_in, re.split("  +", line.strip())[1:])) for line in lines]
    result = quick(*arguments, data=data)
    assert test[0] == sorted(result.test_rows)
    assert folds == [[sorted(held_out), sorted(train)] for train, held_out in result.splits()]


@pytest.mark.parametrize("grid", ["1..11:2", "1..6", "[1,2,3,10,20,30]"])
def test_only_values_that_were_tried_are_called_level_with_the_winner(grid):
    result = quick("dataset=iris", f"k_grid={grid}")
    info = result.info.replace(level_with_best=[0, 1, 2, 4, 5])
    listing = line_with("Winner", format_result(replace(result, info=info))).split("than K=")[1]
    assert numbers_in(listing) == result.candidates.n_neighbors[[0, 1, 2, 4, 5]].tolist()


@pytest.mark.parametrize(
    ("argument", "said"),
    [
        ("model.estimator.metric=cosine", "cosine distance after standard scaling"),
        ("preprocess=none", "Euclidean distance without scaling"),
        ("model.grid.p=[1,2]", "Manhattan or Euclidean distance after standard scaling"),
    ],
)
def test_an_unusual_scaler_or_distance_names_both(argument, said):
    assert said in format_result(quick("dataset=iris", "k_grid=3", argument))
    assert "distance" not in format_result(quick("dataset=iris", "k_grid=3"))


def test_an_undefined_score_and_a_missing_interval_are_called_so():
    result = quick("dataset=iris", "k_grid=[3,5]")
    reason = "no interval: there are 2 groups"
    info = result.info.replace(
        test=None,
        corrected={"accuracy": Estimate(value=0.9, method=reason)},
    )
    shown = format_result(replace(result, info=info))
    assert line_with("  accuracy  0.", shown).split()[-2:] == ["0.9000", "undefined"]
    assert f"Bias-corrected: {reason}" in shown
    assert conclusion(info).startswith(f"Report accuracy 0.9000 ({reason}) in validation, corr")


@given(st.lists(st.text("ab ", max_size=30)), st.integers(8, 20))
def test_clipped_names_differ_where_the_names_do(names, length):
    short = text.distinct(names, length)
    assert len(set(short)) == len(set(names)) == len(set(zip(names, short, strict=True)))
    assert all(cut == name for name, cut in zip(names, short, strict=True) if len(name) <= length)


def test_commands_are_quoted_for_the_systems_shell(monkeypatch):
    words = ["python", r"C:\jobs\a.yaml", "C:\\my jobs\\", "k_grid=[1,3]", "a&b"]
    monkeypatch.setattr(text, "sys", SimpleNamespace(platform="win32"))
    assert text.command_line(words) == r'python C:\jobs\a.yaml "C:\my jobs\\" "k_grid=[1,3]" "a&b"'
    monkeypatch.setattr(text, "sys", SimpleNamespace(platform="linux"))
    assert shlex.split(text.command_line(words)) == words


def test_a_time_column_is_named_unless_it_is_a_feature():
    job = ("dataset=series", "k_grid=3", "cv.n_splits=2", "tracking=none", "output_dir=null")
    assert "Left out  time (orders the rows)\n" in str(runner.run(*job))
    assert "orders the rows" not in str(runner.run(*job, "dataset.features=time,hour"))
