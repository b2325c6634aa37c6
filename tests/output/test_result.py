import json
import math
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import runner
from runner.output.store import tables
from runner.sweep.ranking import Outcome, rank_jobs
from tests.support import quick

SMALL = ("tracking=none", "report=false", "output_dir=job", "k_grid=1..5:2")


def labelled(labels, rows=60):
    random = np.random.default_rng(0)
    y = np.resize(np.array(labels, dtype=object), rows)
    x = random.normal(size=(rows, 2)) + np.resize(np.arange(len(labels)), rows)[:, None]
    return pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": pd.Series(y).infer_objects()})


def assert_same(one, other):
    assert one.summary == other.summary
    for table in ("scores", "candidates", "predictions"):
        assert_frame_equal(getattr(one, table), getattr(other, table), check_exact=True)
    np.testing.assert_equal(one.test_rows, other.test_rows)
    np.testing.assert_equal(list(one.splits()), list(other.splits()))
    np.testing.assert_equal(one.evidence, other.evidence)


@pytest.mark.parametrize(
    "arguments",
    [
        ["dataset=iris", "scoring=[accuracy,log_loss]", "nested=3"],
        ["dataset=iris", "cv=loo", "scoring=f1_macro", "split.test=0"],
        ["dataset=diabetes", "cv=holdout", "model.grid.weights=[uniform,distance]"],
        ["dataset=series", "cv=time_series"],
    ],
)
def test_a_loaded_result_equals_the_one_returned(arguments):
    result = runner.run(*SMALL, *arguments)
    assert_same(result, runner.load("job"))
    assert_frame_equal(result.scores, pd.read_parquet("job/folds.parquet"))
    json.loads(Path("job/result.json").read_text(), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    "labels", [["=a", "'=a", "NA"], ["007", "07", "-7"], [True, False], [-1, 1], ['x,"y"', "é 猫"]]
)
def test_labels_come_back_from_disk_as_they_were(labels):
    result = runner.run(*SMALL, "dataset.target=y", data=labelled(labels))
    assert_frame_equal(result.predictions, runner.load("job").predictions, check_exact=True)
    assert set(result.predictions.actual) == set(labels)


def test_predictions_give_the_reported_scores_and_name_the_source_rows():
    frame = labelled(["a", "b", "c"], rows=90)
    frame.loc[[0, 5], "y"] = None
    result = quick("dataset.target=y", "k_grid=1..9", "nested=2", data=frame)
    table, summary = result.predictions, result.summary
    assert table.actual.tolist() == frame.y[table.row].tolist()
    hits, tested = table.actual == table.predicted, table[table.part == "test"]
    by_fold = hits.groupby(table.fold).mean()
    assert by_fold.mean() == pytest.approx(summary["best"]["scores"]["accuracy"]["mean"])
    assert hits[tested.index].mean() == pytest.approx(summary["test"]["accuracy"]["value"])
    assert tested.row.tolist() == result.test_rows.tolist()
    expected = result.model.predict_proba(frame.loc[tested.row])
    np.testing.assert_allclose(tested.filter(like="probability_"), expected)
    for fold, (train, held_out) in enumerate(result.splits()):
        assert held_out.tolist() == table.row[table.fold == fold].tolist()
        assert {*train, *held_out, *tested.row} == set(range(90)) - {0, 5}


def test_each_metrics_training_score_stands_beside_its_validation_score():
    result = quick("dataset=iris", "model=tree", "scoring=[accuracy,log_loss]", "cv.n_splits=3")
    table, winner = result.candidates, result.candidates.query("best").iloc[0]
    assert table.accuracy_training.tolist() == result.summary["training"]
    assert table.accuracy_training.iloc[-1] == 1  # a tree of any depth recalls its rows
    assert table.log_loss_training.iloc[-1] == pytest.approx(0, abs=1e-9)
    assert f"accuracy {winner.accuracy_training:.4f} in training" in repr(result)


def test_fold_columns_stop_at_a_hundred_folds():
    few = quick("dataset=iris", "k_grid=[3,5]")
    assert few.candidates["accuracy_fold_09"].tolist() == few.fold_scores["accuracy"][9].tolist()
    many = quick("dataset=iris", "k_grid=[3,5]", "cv=loo")
    assert many.candidates.filter(like="_fold_").empty
    assert len(many.scores) == 2 * 120


def test_closed_form_leave_p_out_counts_and_lists_every_split():
    arguments = ("cv=lpo", "cv.p=3", "preprocess=none", "k_grid=3", "split.test=0")
    result = quick(*arguments, "dataset.target=y", data=labelled(["a", "b"], rows=12))
    held_out = {tuple(rows) for _, rows in result.splits()}
    assert len(held_out) == result.summary["n_splits"] == math.comb(12, 3)


def test_fold_scores_stream_to_disk():
    values = np.random.default_rng(0).integers(0, 2, (200_000, 50)).astype(np.float32)
    tracemalloc.start()
    tables.write_scores(Path("folds.parquet"), {"accuracy": values})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.4 * values.size * 17  # the whole table takes 17 bytes a score
    summary = quick("dataset=iris", "k_grid=1..50").info
    assert (tables.read_scores(Path("folds.parquet"), summary)["accuracy"] == values).all()


def test_a_folder_of_format_1_still_opens():
    """The folder was written by the first release, and is never to be written anew."""
    old = runner.load(Path(__file__).with_name("format_1"))
    hits = old.predictions.eval("actual == predicted").groupby(old.predictions.fold).mean()
    assert hits.tolist() == old.fold_scores["accuracy"][:, old.summary["best_index"]].tolist()
    assert [len(train) + len(held_out) for train, held_out in old.splits()] == [24] * 3
    assert old.candidates.n_neighbors.tolist() == [1, 3]
    assert "<- winner" in repr(old)
    assert rank_jobs([Outcome.of("a", old), Outcome.of("b", old)]).jobs[1].difference.p == 1


def test_a_result_survives_pickling():
    frame = labelled(["a", "b"]).assign(kind=["x", "y", "z"] * 20)
    for result in (runner.run(*SMALL, "dataset.target=y", data=frame), runner.load("job")):
        copy = pickle.loads(pickle.dumps(result))
        assert_same(result, copy)
        assert repr(copy) == repr(result)
        np.testing.assert_equal(copy.model.predict(frame), result.model.predict(frame))


def test_a_result_with_a_damaged_field_is_refused_when_it_is_read():
    summary = runner.run(*SMALL, "dataset=iris").summary
    Path("job/result.json").write_text(json.dumps(summary | {"rows": {"total": "many"}}))
    with pytest.raises(runner.InputError, match="damaged"):
        runner.load("job")


def test_the_study_of_data_in_memory_does_not_run_on_other_data():
    data = np.random.default_rng(0).random((40, 2)), np.arange(40) % 2
    first = runner.run("k_grid=3", "tracking=none", "output_dir=job", data=data)
    assert quick("job/config.yaml", data=data).summary["best"] == first.summary["best"]
    with pytest.raises(runner.InputError, match="data in memory"):
        quick("job/config.yaml")


def test_any_model_gives_probabilities_for_the_test_rows():
    table = quick("dataset=iris", "model=linear").predictions
    assert table[table.part == "test"].filter(like="probability").sum(axis=1).round(9).eq(1).all()
