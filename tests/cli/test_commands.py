import os
import shutil
import socket
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pytest
import yaml
from scipy import sparse
from sklearn.datasets import load_iris

import runner
from runner.config.presets import BUILT_IN
from tests.support import command, means, notice_codes, quick

SMALL = "dataset=iris k_grid=1,5 report=false"


def test_no_arguments_run_a_whole_job_and_leave_nothing_else():
    done = command()
    assert (done.returncode, done.stderr) == (0, "")
    [folder] = Path("outputs").glob("20*")
    assert done.stdout.index("winner") < done.stdout.index(str(folder / "report.html"))
    assert runner.load(folder).summary["mlflow"]["url"] in done.stdout
    assert [path.name for path in Path().iterdir()] == ["outputs"]


@pytest.mark.parametrize(
    ("arguments", "status"), [("--help", 0), ("cv.nsplits=3", 2), ("-m cv=kfold,lo", 2)]
)
def test_help_and_mistakes_wait_for_no_heavy_import(arguments, status):
    done = command(*arguments.split(), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == status
    assert "pydantic" in imported
    assert not imported & {"hydra", "sklearn", "mlflow", "pandas", "numpy"}


@pytest.mark.parametrize(
    "line",
    [
        "k_grid=500",
        "dataset.path=none.csv",
        "scoring=rmse",
        "cv.splitter._target_=sklearn.svm.SVC",
        "cv.splitter.n_splits=3",
        "model.estimator._target_=sklearn.pipeline.Pipeline model.estimator.steps=3",
        "compare",
        "predict a b",
        "ui",
        "sync a",
    ],
)
def test_bad_input_is_one_message_and_status_2(cli, line):
    done = cli(line)
    assert (done.status, done.out, len(done.err.splitlines())) == (2, "", 1)
    assert not any(Path().iterdir())


def test_cfg_shows_the_settings_with_the_users_text(cli):
    shown = yaml.safe_load(cli("cv=loo --cfg job", "dataset.target=prix (€)").out)
    assert (shown["cv"]["name"], shown["dataset"]["target"]) == ("loo", "prix (€)")
    assert not any(Path().iterdir())


def test_plan_writes_nothing(cli):
    done = cli("plan dataset=iris cv=kfold,holdout -m")
    assert done.status == 0
    assert done.out.count("petal width") == 2
    assert not any(Path().iterdir())


def test_the_saved_config_repeats_the_job_and_jobs_compare(cli):
    assert cli(f"{SMALL} tracking=none output_dir=a").status == 0
    assert cli("a/config.yaml output_dir=b").status == 0
    assert runner.load("a").summary["candidates"] == runner.load("b").summary["candidates"]
    assert "leader" in cli("compare a b").out


def test_predict(cli):
    table = load_iris(as_frame=True).frame
    table.to_csv("iris.csv", index=False)
    cli(f"{SMALL} dataset.path=iris.csv dataset.target=target tracking=none output_dir=job")
    assert cli("predict job iris.csv --out new.csv --probabilities").status == 0
    expected = runner.load("job").model.predict(table.drop(columns="target"))
    assert pd.read_csv("new.csv")["predicted"].tolist() == [int(label) for label in expected]


@pytest.mark.parametrize("sweep", ["", "-m k_grid=3 seed=0,1"])
def test_a_server_that_is_down_gives_status_3_shows_no_password_and_sync_mends_it(
    cli, empty_store, sweep
):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        uri = f"http://ann:s3cret@127.0.0.1:{unused.getsockname()[1]}"
        done = cli(f"{SMALL} {sweep} output_dir=job tracking.uri={uri}")
    assert done.status == 3
    assert "s3cret" not in done.out + done.err
    assert not [
        file for file in Path().rglob("*") if file.is_file() and b"s3cret" in file.read_bytes()
    ]
    shutil.copy(empty_store, "runs.db")
    assert cli("sync job tracking.uri=sqlite:///runs.db").status == 0
    assert runner.load("job/1" if sweep else "job").summary["mlflow"]["run_id"]


def test_a_closed_pipe_does_not_cost_the_job():
    line = [sys.executable, "-m", "runner", *SMALL.split(), "tracking=none", "output_dir=job"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert runner.load("job").summary["rows"]["total"] == 150


def test_in_python_any_key_is_a_keyword_and_an_object_needs_its_name():
    result = quick(dataset="iris", k_grid=[3], split={"test": 30}, seed=1)
    assert (result.summary["rows"]["test"], result.summary["study"]["seed"]) == (30, 1)
    with pytest.raises(runner.InputError, match=r"not a ndarray.*data=\(X, y\)"):
        quick(*load_iris(return_X_y=True))
    with pytest.raises(runner.InputError, match=r"data=\(X, y\)"):
        quick(X=[[1]], y=[0])


def test_sparse_rows_are_scaled_only_on_request_and_the_saved_study_repeats_either():
    x = sparse.random(60, 40, density=0.08, format="csr", random_state=0)
    data, job = (x, [0, 1] * 30), ("k_grid=3", "cv.n_splits=2", "tracking=none", "report=false")
    for asked, scaler in (((), None), (("preprocess=standard",), "standard")):
        first = runner.run(*job, *asked, data=data)
        for result in (first, quick(first.directory / "config.yaml", data=data)):
            assert result.info.models[0].preprocessing.scaler == scaler
        assert ("unscaled" in notice_codes(first)) == (scaler is None)


def test_version(cli):
    assert cli("--version").out == f"cv-runner {version('cv-runner')}\n"


def test_the_textbook_figures():
    assert quick("experiment=textbook_holdout").summary["test"]["accuracy"][
        "value"
    ] == pytest.approx(128 / 143)
    assert means(quick("experiment=textbook_kfold")) == pytest.approx([0.929762], abs=1e-6)


@pytest.mark.parametrize(
    ("name", "training", "held_out", "test", "splits"),
    [
        ("holdout_70_30", 105, 45, 0, 1),
        ("holdout_60_20_20", 90, 30, 30, 1),
        ("kfold_80_20", 90, 30, 30, 4),
        ("naive_bayes_3fold", 80, 40, 30, 3),
    ],
)
def test_the_teaching_studies_split_as_they_say(name, training, held_out, test, splits):
    result = quick(f"experiment={name}", "dataset=iris")
    assert [tuple(map(len, split)) for split in result.splits()] == [(training, held_out)] * splits
    assert len(result.test_rows) == test


@pytest.mark.parametrize("model", sorted({*BUILT_IN.options("model")} - {"all"}))
def test_every_model_says_which_way_its_grid_is_simpler(model):
    settings = BUILT_IN.preset({"model": model}).settings
    recipes = [value for key, value in settings.items() if key.startswith("model.recipes.")]
    assert recipes
    assert all(f"model.simpler.{name}" in settings for recipe in recipes for name in recipe["grid"])
