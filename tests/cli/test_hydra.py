"""Hydra's callbacks and plugins: free on the command line, and narrow in a study."""

import sys
from pathlib import Path

import pytest

from runner import InputError
from runner.config.request import read_request
from runner.sweep.launch import run_launched
from runner.sweep.plan import plan_sweep

JOB = "dataset=iris k_grid=3 tracking=none report=false output_dir=job"

CALLBACK = """
from hydra.experimental.callback import Callback

class Listener(Callback):
    def on_run_start(self, config, **_): print("heard start", config.dataset.name)
    def on_multirun_start(self, config, **_): print("heard start", config.dataset.name)
    def on_job_end(self, config, job_return, **_):
        print("heard seed", job_return.cfg.seed, 0.8 < job_return.return_value <= 1)
    def on_run_end(self, config, **_): print("heard end")
    def on_multirun_end(self, config, **_): print("heard end")
"""


@pytest.fixture(autouse=True)
def _own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def study(text):
    Path("study.yaml").write_text(text)
    return read_request(["study.yaml"])


@pytest.mark.parametrize(("line", "seeds"), [("seed=4", [4]), ("-m seed=4,7", [4, 7])])
def test_callbacks_on_the_command_line_are_called(cli, line, seeds):
    Path("listener.py").write_text(CALLBACK)
    done = cli(f"{JOB} {line} +hydra.callbacks.x._target_=listener.Listener")
    heard = [line for line in done.out.splitlines() if line.startswith("heard")]
    assert heard == ["heard start iris", *(f"heard seed {n} True" for n in seeds), "heard end"]
    assert (done.status, [*Path("job").glob(".[hl][ya]*")]) == (0, [])


def test_a_callback_that_cannot_be_imported_is_one_message(cli):
    done = cli(f"{JOB} +hydra.callbacks.x._target_=nowhere.Listener")
    assert (done.status, len(done.err.splitlines())) == (2, 1)
    assert "nowhere" in done.err


@pytest.mark.parametrize(
    "text",
    [
        "+hydra.callbacks.x._target_: pathlib.Path",
        "hydra: {callbacks: {x: {_target_: pathlib.Path}}}",
        "hydra: {launcher: {_target_: hydra_plugins.any.Launcher}}",
        "hydra: {sweeper: {sampler: {_target_: pathlib.Path}}}",
        "hydra: {sweeper: {custom_search_space: getcwd}}",
        "hydra: {sweeper: {storage: 'sqlite:///made.db'}}",
        "hydra: {launcher: {setup: [pwd]}}",
        "hydra: {launcher: {partition: '${oc.env:HOME}'}}",
        "hydra: {job: {env_set: {ANY: 1}}}",
        "hydra: {job_logging: {handlers: {file: {filename: made}}}}",
        "hydra: {searchpath: ['pkg://this']}",
    ],
)
def test_a_study_names_no_code_or_file_to_hydra(text):
    with pytest.raises(InputError, match="A study may not set hydra"):
        study(text)


def test_a_study_may_pick_a_launcher_and_size_it():
    request = study(
        "defaults: [{override hydra/launcher: submitit_slurm}]\n"
        "hydra: {mode: MULTIRUN, launcher: {partition: short, cpus_per_task: 8}}"
    )
    launcher = request.plugin("launcher")
    assert (launcher["partition"], launcher["cpus_per_task"]) == ("short", 8)


@pytest.mark.parametrize("uris", ["sqlite:///a.db", "[sqlite:///a.db, sqlite:///b.db]"])
def test_a_store_that_a_studys_sweep_names_is_not_named_on_the_command_line(uris):
    request = study(f"hydra:\n  sweeper:\n    params:\n      tracking.uri: {uris}")
    assert all("tracking.uri" not in job.given for _, job in plan_sweep(request).jobs)


def test_a_sweeper_that_fails_on_its_storage_without_a_word_gets_a_cause(monkeypatch):
    def launch(*_):
        raise AssertionError  # as Optuna 2.10 does under SQLAlchemy 2

    sweep = plan_sweep(read_request(f"-m {JOB} seed=0,1".split()))
    monkeypatch.setattr("runner.sweep.launch.launch", launch)
    monkeypatch.setattr(type(sweep.request), "plugin", lambda *_: {"storage": "sqlite:///x.db"})
    error = run_launched(sweep, "id", print)[0].error
    assert f"AssertionError in {__name__}" in error
    assert "hydra.sweeper.storage" in error


def test_a_job_that_exits_or_lacks_its_library_stops_no_other(cli, monkeypatch):
    Path("quitter.py").write_text(
        "from sklearn.svm import SVC\nclass Quits(SVC):\n"
        "    def fit(self, X, y):\n        raise SystemExit(0)\n"
    )
    targets = "quitter.Quits,absent.Model,sklearn.svm.SVC"
    line = f"-m {JOB.replace('k_grid=3', 'n_jobs=1')} model.grid.C=[1]"
    done = cli(f"{line} model.estimator._target_={targets}")
    assert (done.status, done.err.count("FAILED")) == (1, 2)
    assert Path("job/2/result.json").exists()
