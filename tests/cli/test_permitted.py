"""What a study file may do. Every forbidden target here would only write in the test's folder."""

import sys
from pathlib import Path

import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import runner
from runner import InputError
from runner.config.compose import load_config
from runner.prepare.job import prepare

LINEAR = "{_target_: sklearn.linear_model.LogisticRegression}"
SCALER = "{_target_: sklearn.preprocessing.StandardScaler}"
MAKES = "{_target_: 'sklearn.datasets._base:os.makedirs', _args_: [made]}"

OWN = """
import os
from os import makedirs
from sklearn.dummy import DummyClassifier
from sklearn.metrics import f1_score, make_scorer

class Lookup(DummyClassifier):
    def __init__(self, table_path=None):
        super().__init__()
        self.table_path = table_path

def hits(truth, guess):
    return (truth == guess).mean()

macro = make_scorer(f1_score, average="macro")
"""


@pytest.fixture(autouse=True)
def _own_module(_in_empty_folder, monkeypatch):
    Path("mine.py").write_text(OWN)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield
    sys.modules.pop("mine", None)


def prepared(text):
    Path("study.yaml").write_text(f"dataset: iris\n{text}")
    return prepare(load_config(["study.yaml"]))


def piped(step=SCALER, more="", maker="sklearn.pipeline.make_pipeline"):
    return f"{{_target_: {maker}, _args_: [{step}, {LINEAR}]{more}}}"


def model(estimator, more=""):
    return f"model: {{estimator: {estimator}{more}}}"


def applying(function, more=""):
    call = f"{{_target_: '{function}', _partial_: true{more}}}"
    return model(piped(f"{{_target_: sklearn.preprocessing.FunctionTransformer, func: {call}}}"))


@pytest.mark.parametrize(
    "text",
    [
        applying("numpy.savetxt", ", _args_: [made]"),
        applying("numpy.ndarray.tofile"),
        applying("numpy.memmap"),
        applying("scipy.io.savemat"),
        applying("scipy.sparse.save_npz"),
        applying("sklearn.datasets.dump_svmlight_file"),
        applying("sklearn.datasets._base:os.makedirs"),
        applying("mine.makedirs"),
        model(MAKES),
        f"model: [linear, {{estimator: {MAKES}}}]",
        f"model: {{name: linear, grid: {{class_weight: [{MAKES}]}}}}",
        f"cv: {{splitter: {MAKES}}}",
        "scoring: os.makedirs",
        "scoring: mine.os.makedirs",
        "scoring: numpy.save",
        "scoring: runner.output.store.files.write_json",
        model(piped(more=", memory: made")),
        model(piped(), ", grid: {memory: [null, made]}"),
        model(piped(piped(), ", pipeline__memory: made")),
        model(
            f"{{_target_: sklearn.model_selection.GridSearchCV, estimator: {piped()}, "
            "param_grid: {memory: [made]}}"
        ),
        "model: {name: lightgbm, estimator: {forcedsplits_filename: made}}",
    ],
)
def test_a_study_calls_no_other_function_and_names_no_file(text):
    with pytest.raises(InputError, match=r"is not a sc|use a file"):
        prepared(text)
    assert sorted(path.name for path in Path().iterdir()) == ["mine.py", "study.yaml"]


@pytest.mark.parametrize("name", ["this.Model", "tool.__main__.Model", "tool.__main__:Model"])
def test_a_module_that_is_a_program_is_not_imported(name, capsys):
    Path("tool").mkdir()
    Path("tool/__main__.py").write_text("print('ran')")
    with pytest.raises(InputError, match="is not a scikit-learn estimator"):
        prepared(model(f"{{_target_: '{name}'}}"))
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    "text",
    [
        applying("numpy.log1p"),
        applying("numpy.clip", ", min: 0"),
        applying("scipy.special.expit"),
        applying("scipy.stats.zscore"),
        applying("sklearn.preprocessing.normalize"),
        model(
            piped(
                "{_target_: sklearn.feature_selection.SelectKBest, k: 2, score_func: "
                "{_target_: sklearn.feature_selection.f_classif, _partial_: true}}"
            )
        ),
        model(piped(maker="imblearn.pipeline.make_pipeline")),
        model("{_target_: mine.Lookup, table_path: a.txt}"),
        model("{_target_: mine.Lookup}", ", grid: {table_path: [a.txt, b.txt]}"),
        "scoring: [mine.hits, mine.macro, sklearn.metrics.accuracy_score]",
        "scoring: imblearn.metrics.geometric_mean_score",
        "cv: {splitter: {_target_: sklearn.model_selection.StratifiedKFold}}",
    ],
)
def test_estimators_pure_functions_and_own_code_are_built(text):
    assert len(prepared(text).grid) >= 1


def test_an_object_from_python_may_use_a_file():
    cached = make_pipeline(StandardScaler(), LogisticRegression(), memory="cache")
    runner.run("dataset=iris", "tracking=none", "output_dir=null", "n_jobs=1", model=cached, cv=2)
    assert Path("cache").is_dir()
