import errno
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import LogisticRegression

import runner
from runner.cli import execute, predict
from runner.cli.predict import predict_file
from runner.messages import InputError, JobError

LABELS = ["007", "=SUM(A1)", "None"]


def train(folder, frame, *arguments, **saving):
    frame.to_csv(folder / "train.csv", index=False, **saving)
    settings = (f"dataset.path={folder / 'train.csv'}", f"output_dir={folder / 'job'}")
    return runner.run("tracking=none", "report=false", "cv.n_splits=3", *settings, *arguments)


def read(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(0)
    y = random.integers(3, size=150)
    columns = {
        "patient_id": [f"{row:04}" for row in range(150)],
        "dose": np.where(np.arange(150) % 11, y + random.normal(size=150), np.nan),
        "weight": y * 0.5 + random.normal(size=150),
        "region": random.choice(["NA", "EU", "01"], 150),
        "outcome": np.array(LABELS)[y],
    }
    return pd.DataFrame(columns)


@pytest.fixture(scope="module")
def result(frame, tmp_path_factory):
    return train(tmp_path_factory.mktemp("trained"), frame, "dataset.target=outcome")


@pytest.fixture
def new(frame, tmp_path):
    """The rows again, without the target and with the columns in another order."""
    frame.drop(columns="outcome").iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "new.csv"


def test_the_saved_model_reproduces_the_test_score(result, frame, new):
    predict_file(result.directory, new, "out.parquet")
    out = pd.read_parquet("out.parquet")
    assert list(out.columns) == ["patient_id", "predicted"]
    assert out["patient_id"].tolist() == frame["patient_id"].tolist()
    hits = (out["predicted"] == frame["outcome"]).to_numpy()[result.test_rows]
    assert hits.mean() == pytest.approx(result.summary["test"]["accuracy"]["value"])


def test_a_regression_from_a_file_with_decimal_commas_reproduces_its_score(frame, tmp_path):
    arguments = ("dataset.target=weight", "model=linear")
    result = train(tmp_path, frame, *arguments, sep=";", decimal=",")
    predict_file(result.directory, "train.csv", "out.csv")
    errors = (pd.read_csv("out.csv")["predicted"] - frame["weight"]).to_numpy()[result.test_rows]
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(result.summary["test"]["rmse"]["value"])
    with pytest.raises(InputError, match="regression"):
        predict_file(result.directory, "train.csv", "out.csv", probabilities=True)


def test_probabilities_are_the_models_in_blocks_of_any_size(result, new, monkeypatch):
    monkeypatch.setattr(predict, "_BLOCK", 40)
    predict_file(result.directory, new, "out.parquet", probabilities=True)
    columns = [f"probability_{label}" for label in LABELS]
    tested = result.predictions.query("part == 'test'")
    np.testing.assert_allclose(
        pd.read_parquet("out.parquet")[columns].iloc[tested["row"]], tested[columns]
    )


def test_csv_cells_cannot_become_formulas(result, frame):
    frame.assign(patient_id="@cmd" + frame["patient_id"]).to_csv("new.csv", index=False)
    predict_file(result.directory, "new.csv", "out.csv")
    assert set(read("out.csv")["predicted"]) == {"007", "'=SUM(A1)", "None"}
    assert read("out.csv")["patient_id"][0] == "'@cmd0000"


def test_one_row_with_a_gap_and_a_new_category_gets_a_prediction(result, tmp_path, capsys):
    (tmp_path / "one.csv").write_text("region,weight,dose\nAsia,-9,\n")
    predict_file(result.directory, "one.csv", "out.csv")
    assert len(read("out.csv")) == 1
    assert "'region': the model has not seen the value in 1 row (Asia)" in capsys.readouterr().err


@pytest.mark.parametrize("model", ["knn", "gradient_boosting"])
def test_codes_in_place_of_labels_are_refused(frame, tmp_path, capsys, model):
    labelled = frame.replace({"region": {"01": "Asia"}})
    small = ["model.estimator.max_iter=2"] if model != "knn" else []
    job = train(tmp_path, labelled, "dataset.target=outcome", f"model={model}", *small).directory
    labelled.replace({"region": {"NA": 1, "EU": 2, "Asia": None}}).to_csv("new.csv", index=False)
    with pytest.raises(InputError, match=r"'region' holds numbers \([12], [12]\)"):
        predict_file(job, "new.csv", "out.csv")
    assert not (tmp_path / "out.csv").exists()

    labelled.replace({"region": {"EU": " EU", "Asia": None}}).to_csv("new.csv", index=False)
    predict_file(job, "new.csv", "out.csv")
    assert "region" not in capsys.readouterr().err


def test_a_new_code_among_known_codes_is_only_named(result, frame, capsys):
    frame.assign(region="02").to_csv("new.csv", index=False)
    assert predict_file(result.directory, "new.csv", "out.csv") == 150
    assert "in 150 rows (02)" in capsys.readouterr().err


def test_a_missing_column_is_named(result, frame, tmp_path):
    frame.drop(columns="dose").to_csv("new.csv", index=False)
    with pytest.raises(InputError, match=r"lacks.*dose"):
        predict_file(result.directory, "new.csv", "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_a_file_without_rows_is_refused(result, frame):
    frame[:0].to_csv("new.csv", index=False)
    with pytest.raises(InputError, match=r"new\.csv"):
        predict_file(result.directory, "new.csv", "out.csv")


def test_neither_the_input_nor_the_job_is_overwritten(result, new, tmp_path):
    (tmp_path / "link.csv").symlink_to(new)
    own = [result.directory / "predictions.csv", result.directory.parent / "train.csv"]
    for out in (new, tmp_path / "link.csv", *own):
        before = out.read_bytes()
        with pytest.raises(InputError, match="would be lost"):
            predict_file(result.directory, "new.csv", out)
        assert out.read_bytes() == before


@pytest.mark.parametrize(("out", "cause"), [("a.xlsx", ".csv or"), ("no/a.csv", "no folder")])
def test_an_output_that_cannot_be_written_is_refused(result, new, out, cause):
    with pytest.raises(InputError, match=cause):
        predict_file(result.directory, new, out)


def test_a_failed_write_leaves_the_earlier_output(result, new, tmp_path, monkeypatch):
    def fill_the_disk(table, path, index):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "full")

    (tmp_path / "out.parquet").write_bytes(b"earlier")
    monkeypatch.setattr(pd.DataFrame, "to_parquet", fill_the_disk)
    with pytest.raises(JobError, match="disk is full"):
        predict_file(result.directory, new, "out.parquet")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["new.csv", "out.parquet"]
    assert (tmp_path / "out.parquet").read_bytes() == b"earlier"


def test_a_model_without_probabilities_and_a_job_without_a_model(frame, new, tmp_path):
    folder = train(tmp_path, frame, "dataset.target=outcome", "model=svm").directory
    with pytest.raises(InputError, match="SVC gives no probabilities"):
        predict_file(folder, new, "out.csv", probabilities=True)
    (folder / "model.joblib").unlink()
    with pytest.raises(InputError, match=r"model\.joblib is missing"):
        predict_file(folder, new, "out.csv")


@pytest.mark.parametrize("model", ["linear", LogisticRegression()], ids=["built in", "own"])
def test_a_model_of_sparse_rows_serves_a_libsvm_file(model, monkeypatch):
    monkeypatch.setattr(predict, "_BLOCK", 25)
    x = sparse.csr_matrix(np.random.default_rng(0).normal(size=(60, 8)).clip(0))
    y = (x[:, 0] > x[:, 1]).toarray().ravel().astype(int)
    job = ("tracking=none", "report=false", "output_dir=job", "cv.n_splits=2")
    tested = runner.run(*job, data=(x, y), model=model).predictions.query("part == 'test'")
    dump_svmlight_file(x, y, "rows.svm", zero_based=False)
    assert predict_file("job", "rows.svm", "out.csv", probabilities=True) == 60
    served = pd.read_csv("out.csv").iloc[tested["row"]]
    np.testing.assert_allclose(served["probability_1"], tested["probability_1"], atol=1e-6)


def test_the_command_line(result, new):
    assert (
        execute(["predict", str(result.directory), str(new), "--out=o.csv", "--probabilities"]) == 0
    )
    assert read("o.csv").shape == (150, 5)


def test_a_header_whose_first_name_is_also_a_value_is_no_row():
    frame = pd.DataFrame({"c": list("abcab") * 4, "d": list("uvwu") * 5, "y": list("pq") * 10})
    keys = ("dataset.target=y", "k_grid=1", "cv.n_splits=2", "dataset.duplicates=keep")
    runner.run(*keys, "tracking=none", "report=false", "output_dir=job", data=frame)
    frame.to_csv("new.csv", index=False)
    predict_file(Path("job"), Path("new.csv"), Path("out.csv"), False)
    assert len(pd.read_csv("out.csv")) == 20
