import json

import mlflow
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import runner
from runner.cli import execute
from runner.output.tracking.sync import sync
from tests.output.support import SMALL, all_runs, python, run_id


def test_the_logged_model_predicts_where_this_package_is_missing(store):
    random = np.random.default_rng(0)
    x = random.normal(size=120)
    frame = pd.DataFrame({"size": x, "count": random.integers(0, 9, 120)})
    frame = frame.assign(kind=np.resize(["a", "b", None], 120), y=np.where(x > 0, ">50K", "low"))
    frame.loc[::7, "size"] = np.nan
    frame.to_csv("table.csv", index=False)
    source = ("dataset.path=table.csv", "dataset.target=y")
    table = runner.run("report=false", "tracking.register=income", *source)
    data = np.c_[x, frame["count"]], x**2
    arrays = runner.run("report=false", "tracking.model=true", data=data)
    done = python(f"""
import json, sys
sys.modules["runner"] = None
import mlflow, numpy as np, pandas as pd
mlflow.set_tracking_uri({store.tracking_uri!r})
table = mlflow.pyfunc.load_model("models:/income/1")
arrays = mlflow.pyfunc.load_model("runs:/{run_id(arrays)}/model")
rows = pd.read_csv("table.csv").iloc[{table.test_rows.tolist()}]
print(json.dumps([
    table.metadata.signature.inputs.input_names(),
    table.predict(rows.iloc[:, ::-1]).tolist(),
    mlflow.sklearn.load_model("runs:/{run_id(table)}/model").predict(rows).tolist(),
    table.predict(rows, params={{"probabilities": True}}).to_dict("list"),
    arrays.predict(np.array([[0.5, 3]])).tolist(),
]))
""")
    names, labels, plain_labels, probabilities, numbers = json.loads(done.stdout)
    tested = table.predictions.query("part == 'test'")
    assert names == ["size", "count", "kind"]
    assert labels == plain_labels == tested.predicted.tolist()
    assert list(probabilities) == ["probability_>50K", "probability_low"]
    assert_allclose(pd.DataFrame(probabilities), tested[list(probabilities)], atol=1e-6)
    assert numbers == arrays.model.predict(np.array([[0.5, 3]])).tolist()


def test_a_pipeline_gets_its_input_as_given_and_says_if_it_has_no_probabilities(store):
    labels = ["a", "b"] * 20
    texts = [f"{label}{label} word{number}" for number, label in enumerate(labels)]
    pipeline = make_pipeline(CountVectorizer(), LinearSVC())
    job = ("report=false", "tracking.model=true", "cv.n_splits=2")
    result = runner.run(*job, data=(texts, labels), model=pipeline)
    model = mlflow.pyfunc.load_model(f"{store.get_run(run_id(result)).info.artifact_uri}/model")
    assert model.predict(["bb", "aa"]).tolist() == ["b", "a"]
    with pytest.raises(ValueError, match="scoring=log_loss"):
        model.predict(["aa"], params={"probabilities": True})


def test_a_users_model_gets_the_columns_that_a_built_in_one_leaves_out(store):
    labels = ["a", "b"] * 20
    texts = [f"{label}{label} is word {n} of this small table" for n, label in enumerate(labels)]
    frame = pd.DataFrame({"text": texts, "noise": np.random.default_rng(0).random(40)})
    pipeline = make_pipeline(make_column_transformer((CountVectorizer(), "text")), LinearSVC())
    job = ("report=false", "tracking.model=true", "cv.n_splits=2")
    result = runner.run(*job, data=(frame, labels), model=[pipeline, "tree"])
    assert result.summary["features"] == ["noise"]
    model = mlflow.pyfunc.load_model(f"{store.get_run(run_id(result)).info.artifact_uri}/model")
    assert model.predict(frame).tolist() == labels


def versions(client):
    return [version.run_id for version in client.search_model_versions()]


def test_a_finished_job_can_be_registered_later_and_only_once(store):
    job = (*SMALL, "output_dir=outputs/job")
    first = runner.run(*job)
    for _ in range(2):
        assert run_id(runner.run(*job, "tracking.register=iris")) == run_id(first)
    assert sync()
    assert versions(store) == [run_id(first)]
    assert "model/MLmodel" in [file.path for file in store.list_artifacts(run_id(first), "model")]


def test_a_sweep_registers_its_leader_alone(store):
    assert (
        execute(["-m", "dataset=iris", "k_grid=5,90", "report=false", "tracking.register=a"]) == 0
    )
    assert versions(store) == [r.info.run_id for r in all_runs(store) if "leader" in r.data.tags]
    assert len(versions(store)) == 1
