"""Saved work is reused for the same job, in any process, and for no other."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import runner
from runner import InputError
from runner.identity.content import Digester
from tests.output.support import unpack_first_release
from tests.support import script

QUICK = ("tracking=none", "report=false", "output_dir=job", "n_jobs=1")

MODULES = {
    "own_model": "from sklearn.dummy import DummyClassifier\n"
    "class Model(DummyClassifier):\n"
    "    def fit(self, X, y):\n"
    "        import own_helper\n"
    "        return super().fit(X, y)\n",
    "own_helper": "",
    "own_splitter": "from sklearn.model_selection import KFold\nclass Folds(KFold): ...\n",
    "own_scorer": "def hits(y_true, y_pred):\n    return (y_true == y_pred).mean()\n",
}

SCRIPT = """
import re, sys
from dataclasses import dataclass
import pandas as pd, runner
from scipy.stats import loguniform
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

WORDS = {"a", "b", "c", "d"}
PRIOR = loguniform(1, 2)

@dataclass
class Shift:
    by: float = 1.0

class Model(LogisticRegression):
    def fit(self, X, y):
        import own_helper
        return super().fit(X + Shift().by, y)

def run():
    step = FunctionTransformer(lambda X: X * len(WORDS) * PRIOR.a)
    X, y = load_iris(return_X_y=True, as_frame=True)
    try:
        print(runner.run(
            *sys.argv[1:], data=(X, y), model=make_pipeline(step, Model()), cv=KFold(2),
            scoring=make_scorer(lambda a, b: (a == b).mean()),
        ).read_back)
    except runner.InputError as error:
        print(re.search(r"with other (\\w+)", str(error))[1])

run()
run()
WORDS.add("e")
run()
WORDS.remove("e")
open("own_helper.py", "w").write("LIMIT = 2")
run()
Model.fit = lambda self, X, y: LogisticRegression.fit(self, X, y)
run()
"""


def contents(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file() and file.name != ".lock")
    return {file: file.read_bytes() for file in files}


@pytest.mark.parametrize("sweep", ["", "-m seed=0,1"])
def test_edited_code_is_another_job(cli, sweep, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, text in MODULES.items():
        Path(f"{name}.py").write_text(text)
        sys.modules.pop(name, None)
    line = f"{sweep} dataset=iris model.estimator._target_=own_model.Model scoring=own_scorer.hits"
    line += " cv.splitter._target_=own_splitter.Folds"
    assert cli(line, *QUICK).status == 0
    before = contents("job")
    for name, text in MODULES.items():
        Path(f"{name}.py").write_text(f"{text}\nLIMIT = 2\n")
        done = cli(line, *QUICK)
        assert (done.status, "with other code" in done.err) == (2, True)
        Path(f"{name}.py").write_text(text)
    assert contents("job") == before
    assert cli(line, *QUICK).status == 0


def test_an_upgraded_booster_is_another_job(monkeypatch):
    job = (*QUICK, "dataset=iris", "model=xgboost", "model.estimator.n_estimators=2", "cv=holdout")
    assert [runner.run(*job).read_back for _ in range(2)] == [False, True]
    monkeypatch.setattr("xgboost.__version__", "99.0")
    with pytest.raises(InputError, match="other library versions"):
        runner.run(*job)


def test_a_scripts_classes_and_lambdas_count_by_content_in_every_process():
    def printed(hash_seed):
        Path("own_helper.py").write_text("")
        line = [sys.executable, *script(SCRIPT), *QUICK]
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output(line, env=env, text=True).split()

    assert printed("1") == ["False", "True", "estimators", "code", "estimators"]
    assert printed("2") == ["True", "True", "estimators", "code", "estimators"]


def test_what_a_description_leaves_out_counts():
    x, y = np.random.default_rng(0).normal(size=(40, 3, 3)), np.arange(40) % 2

    def run(x, weights):
        step = FunctionTransformer(lambda rows: rows[:, 0] * weights.sum())
        return runner.run(*QUICK, data=(x, y), model=make_pipeline(step, DummyClassifier()), cv=2)

    weights = np.ones(5000)
    assert [run(x.copy(), weights.copy()).read_back for _ in range(2)] == [False, True]
    with pytest.raises(InputError, match="other data"):
        run(x.astype(np.float32), weights)
    weights[2500] = 2
    with pytest.raises(InputError, match="other estimators"):
        run(x, weights)


def test_the_order_of_the_axes_counts_since_checkpoints_go_by_position():
    axes = ["model.grid.p=[1,2]", "model.grid.weights=[uniform,distance]"]
    runner.run(*QUICK, "dataset=iris", "k_grid=3", *axes)
    with pytest.raises(InputError, match="a job with other"):
        runner.run(*QUICK, "dataset=iris", "k_grid=3", *reversed(axes))


def test_tables_differ_by_any_cell_name_or_type():
    def tables():
        frame = pd.DataFrame({"a": [1, 2], "b": ["x", None], "c": [[1], [2]]})
        return [
            *(frame, frame.assign(c=[[1], [3]]), frame.rename(columns={"a": "z"}), frame[::-1]),
            *(frame.astype({"b": "category"}), frame.astype({"a": "Int64"})),
            *(sparse.csr_array(np.eye(2)), sparse.csr_array(2 * np.eye(2)), np.eye(2)),
            *(np.array(["2020"], "M8[D]"), np.array(["2021"], "M8[D]"), ["a"], ("a",), [1], [True]),
        ]

    digests = [Digester()(table) for table in tables()]
    assert len(set(digests)) == len(digests)
    assert digests == [Digester()(table) for table in tables()]


@pytest.mark.parametrize(
    "line", ["output_dir=outputs/unsent", "-m seed=0,1 output_dir=outputs/sweep"]
)
def test_a_folder_of_the_first_release_is_left_as_it_is(cli, line):
    unpack_first_release()
    before = contents(".")
    done = cli(f"dataset=iris {line}")
    assert (done.status, "another release" in done.err) == (2, True)
    assert contents(".") == before


def test_a_damaged_claim_stops_only_what_it_is_for(cli):
    line = ("-m dataset=iris k_grid=3 seed=0,1", *QUICK)
    cli(*line)
    Path("job/.sweep.json").write_text("")
    done = cli(*line)
    assert (done.status, ".sweep.json is damaged" in done.err) == (2, True)
    Path("job/.sweep.json").write_text("{}")
    Path("job/0/.job.json").write_text("")
    done = cli(*line)
    assert (done.status, ".job.json is damaged" in done.err) == (1, True)
    assert "Job 1  seed=1  accuracy" in done.out
