"""A marker is planted in cells, a URI and the environment, and must not come out."""

import os
import shutil
from contextlib import chdir
from pathlib import Path
from tempfile import mkdtemp
from unittest.mock import patch

import numpy as np
import pandas as pd
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from mlflow import MlflowClient

from runner import InputError, JobError
from runner.cli import execute
from runner.config.compose import load_config
from runner.experiment import run_experiment
from runner.output.tracking.tracker import Tracker
from tests.output.support import all_runs

CELL, SECRET = "qzcellqz", "qzsecretqz"
ROWS = 60
NUMBERS = np.random.default_rng(0).normal(size=ROWS).round(2)


def column(*cells):
    return np.resize(np.array(cells, dtype=object), ROWS)


# Each is a column, and the settings that make a job remark on it or fail over it.
PLANTED = {
    "spellings": (column(CELL, CELL.upper(), "other"), []),
    "stray text": (column(*NUMBERS[:29], CELL), []),
    "units": (column(*(f"{n} {CELL}" for n in range(9)), "3 kg"), []),
    "ids": (column(*(f"{CELL}{n}" for n in range(ROWS))), []),
    "group": (column(*(f"{CELL}{n}" for n in range(12))), ["dataset.group=c"]),
    "one group": (column(CELL), ["dataset.group=c"]),
    "bad time": (column("2020-01-01", "2020-01-02", CELL), ["dataset.time=c"]),
    "bad number": (column(*NUMBERS[:9], CELL), ["dataset.target=c", "dataset.task=regression"]),
    "text": (column(*(f"the {CELL} number {n} of many" for n in range(30))), ["dataset.text=c"]),
    "estimator": (
        column(CELL, "other"),
        [
            "preprocess=raw",
            "model.estimator._target_=sklearn.ensemble.BaggingClassifier",
            "model.estimator.estimator._target_=sklearn.svm.SVC",
        ],
    ),
}


def planted_examples(test):
    for kind in PLANTED:
        test = example(kind=kind, order=0, whole=kind == "spellings", key="api_key")(test)
    return test


@given(
    kind=st.sampled_from(list(PLANTED)),
    order=st.integers(0, 99),
    whole=st.just(False),
    key=st.sampled_from(["sslpassword", "Signature", "x"]),
)
@planted_examples
@settings(derandomize=True, max_examples=3, deadline=None, suppress_health_check=list(HealthCheck))
def test_no_marker_reaches_mlflow_or_a_report(
    empty_store, tmp_path, capsys, kind, order, whole, key
):
    """The job runs as one of a sweep, whose refusals are sent too. `whole` adds a real sweep."""
    cells, arguments = PLANTED[kind]
    table = pd.DataFrame({"x": NUMBERS, "c": cells, "y": np.where(NUMBERS > 0, "a", "b")})
    variables = {"MLFLOW_TRACKING_TOKEN": SECRET, "AWS_SECRET_ACCESS_KEY": SECRET}
    with chdir(mkdtemp(dir=tmp_path)), patch.dict(os.environ, variables):
        table.sample(frac=1, random_state=order).to_csv("t.csv", index=False)
        Path("store").mkdir()
        shutil.copy(empty_store, "store")
        job = ["dataset.path=t.csv", "dataset.target=y", "cv.n_splits=3", *arguments]
        job += [f"tracking.uri=sqlite:///store/mlflow.db?timeout=9&{key}={SECRET}"]
        if whole:
            execute(["-m", *job, "k_grid=3,900"])
        tracker = Tracker(config := load_config(job), "sweep", "job")
        try:
            run_experiment(config, None, tracker)
        except (InputError, JobError) as error:
            tracker.mark_failed(error)
        assert all_runs(MlflowClient(f"sqlite:///{Path('store/mlflow.db').absolute()}"))
        files = {path: path.read_bytes().lower() for path in Path().rglob("*") if path.is_file()}
    public = [path for path in files if path.parts[0] == "store" or path.name == "report.html"]
    assert not [path for path in public if CELL.encode() in files[path]]
    assert not [path for path in files if SECRET.encode() in files[path]]
    assert SECRET not in "".join(capsys.readouterr())
