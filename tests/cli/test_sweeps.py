import json
import random
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml
from joblib import cpu_count

import runner
from benchmarks import kills
from runner import InputError
from runner.config.request import read_request
from runner.sweep.plan import plan_sweep
from tests.output.support import started
from tests.support import command, notice_codes

QUIET = "dataset=iris tracking=none report=false output_dir=sweep"

HELD_UP = """
import time
from pathlib import Path
from sklearn.tree import DecisionTreeClassifier

class HeldUp(DecisionTreeClassifier):
    def fit(self, X, y):
        while self.random_state == 1 and Path("hold").exists():
            time.sleep(0.01)
        return super().fit(X, y)
"""


def planned(line):
    return dict(plan_sweep(read_request(line.split())).jobs)


def jobs():
    return json.loads(Path("sweep/sweep.json").read_text())["jobs"]


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("seed=1 -m cv=kfold,loo", ["cv=kfold", "cv=loo"]),
        ("-m k_grid=1,3", ["k_grid=1", "k_grid=3"]),
        ("-m k_grid=[1,3],1..50,auto", ["k_grid=[1,3]", "k_grid=1..50", "k_grid=auto"]),
        ("-m seed=range(2) dataset.decimal=,", ["seed=0", "seed=1"]),
        ("-m cv=glob(*kfold)", ["cv=kfold", "cv=stratified_kfold"]),
        ("-m dataset.positive=>50K,é", ["dataset.positive=>50K", "dataset.positive=é"]),
        ("-m dataset.path=a.csv,b/a.csv", ["dataset.path=a.csv", "dataset.path=b/a.csv"]),
    ],
)
def test_jobs_are_named_by_what_differs(line, names):
    assert list(planned(line)) == names


def test_a_key_that_one_job_uses_is_set_aside_in_the_others():
    kfold, loo = planned("-m cv=kfold,loo cv.n_splits=5").values()
    assert (kfold.cv.n_splits, len(kfold.notices), len(loo.notices)) == (5, 0, 1)
    knn, svm = planned("-m model=knn,svm k_grid=3 model.grid.C=[1,2]").values()
    assert (knn.k_grid, knn.model.grid, svm.k_grid, svm.model.grid) == (
        (3,),
        {},
        None,
        {"C": [1, 2]},
    )


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("-m cv=kfold,loo cv.p=3", "does not apply"),
        ("-m seed=1,x", "whole number"),
        ("-m seed=range(1000000000)", "limit is 10,000"),
        ("-m seed=range(200) nested=range(2,200)", "limit is 10,000"),
        ("-m split.test=interval(0.1,0.3)", "needs a sweeper plugin"),
        ("-m output_dir=a,b", "one output_dir"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_job(line, message):
    with pytest.raises(InputError, match=message):
        planned(line)


def test_all_strategies_stand_side_by_side_without_a_leader(cli):
    done = cli("experiment=strategies dataset=wine cv.max_splits=50 tracking=none output_dir=sweep")
    assert done.status == 0
    assert [(job["status"], job["leader"]) for job in jobs()] == [("finished", False)] * 7
    assert "set_aside" in notice_codes(runner.load("sweep/0"))
    assert "cv=time_series" in Path("sweep/report.html").read_text()
    assert list(Path().iterdir()) == [Path("sweep")]


def test_a_failed_job_is_reported_and_marked_while_the_others_finish(cli, store):
    done = cli("-m dataset=iris report=false output_dir=sweep k_grid=500,3,600,5")
    assert done.status == 1
    assert [line.split()[1] for line in done.err.splitlines() if "FAILED" in line] == ["0", "2"]
    assert [job["status"] for job in jobs()] == ["failed", "finished"] * 2
    runs = {run["name"]: run["status"] for run in kills.runs(Path())}
    assert runs == {
        "k_grid=3": "FINISHED",
        "k_grid=5": "FINISHED",
        "k_grid=500": "FAILED",
        "k_grid=600": "FAILED",
    }


def test_a_fault_of_every_job_is_one_message(cli):
    done = cli("-m dataset.path=none.csv dataset.target=y seed=0,1,2")
    assert (done.status, len(done.err.splitlines()), list(Path().iterdir())) == (2, 1, [])


def test_a_report_that_fails_does_not_cost_the_ranking(cli, monkeypatch):
    for page in ("job_page", "sweep_page"):
        monkeypatch.setattr(f"runner.output.report.page.{page}", lambda *_: 1 / 0)
    done = cli(f"-m {QUIET} k_grid=3,5 report=true")
    assert (done.status, "leader" in done.out, "report failed" in done.err) == (0, True, True)


def test_a_sweep_can_write_nothing(cli):
    done = cli(f"-m {QUIET} preprocess=none,standard output_dir=null")
    assert (done.status, list(Path().iterdir())) == (0, [])
    assert "leader" in done.out


def test_a_folder_is_taken_up_again_or_extended_but_never_overwritten(cli):
    cli(f"-m {QUIET} seed=0,1")
    saved = Path("sweep/0/model.joblib").stat().st_mtime_ns
    assert cli(f"-m {QUIET} seed=0,1,2 n_jobs=1").status == 0
    for other in ("-m seed=1,0,2", "-m seed=0,1", "seed=0"):
        assert cli(f"{QUIET} {other}").status == 2
    assert (len(jobs()), Path("sweep/0/model.joblib").stat().st_mtime_ns) == (3, saved)
    assert cli(f"-m {QUIET} seed=0,1 output_dir=sweep/0").status == 2


def test_a_changed_file_is_not_served_old_scores(cli):
    line = f"-m {QUIET} dataset.path=t.csv dataset.target=y seed=0,1"
    for shift, status in ((0, 0), (1, 2)):
        rows = [f"{(row * 7 + shift) % 11 / 3},{'ab'[row % 2]}" for row in range(40)]
        Path("t.csv").write_text("\n".join(["x,y", *rows]))
        assert cli(line).status == status


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_launchers_share_the_cores_and_give_the_closing_table(cli, launcher):
    pytest.importorskip(f"hydra_plugins.hydra_{launcher.partition('_')[0]}_launcher")
    done = command("-m", *QUIET.split(), "k_grid=3,500", f"hydra/launcher={launcher}")
    assert done.returncode == 1
    assert "Job 1  k_grid=500  FAILED" in done.stderr
    launched = jobs()
    assert yaml.safe_load(Path("sweep/0/config.yaml").read_text())["n_jobs"] == max(
        1, cpu_count() // 2
    )
    cli(f"{QUIET} k_grid=3 output_dir=alone")
    assert launched[0]["cv"] == runner.load("alone").summary["best"]["scores"]["accuracy"]
    assert f"{launched[0]['cv']['mean']:.4f}" in done.stdout


@pytest.mark.parametrize(("metric", "sign"), [("accuracy", 1), ("error", -1)])
def test_optuna_gets_the_validation_scores_and_its_jobs_are_ranked(cli, monkeypatch, metric, sign):
    optuna = pytest.importorskip("optuna")
    studies, create = [], optuna.create_study
    monkeypatch.setattr(
        optuna, "create_study", lambda **o: studies.append(create(**o)) or studies[-1]
    )
    line = f"-m {QUIET} model=svm model.estimator.C=tag(log,interval(0.001,10)) scoring={metric}"
    line += " cv.n_splits=3 hydra/sweeper=optuna hydra.sweeper.n_trials=4"
    done = cli(f"{line} hydra.sweeper.sampler.seed=0")
    assert done.status == 0, done.err
    [study], scores = studies, [job["cv"]["mean"] for job in jobs()]
    assert [trial.value for trial in study.trials] == scores
    drawn = [trial.params.popitem()[1] for trial in study.trials]
    assert [job["name"] for job in jobs()] == [f"model.estimator.C={c:.6g}" for c in drawn]
    ranked = sorted(jobs(), key=lambda job: job["rank"])
    assert len(set(scores)) > 1
    assert [job["cv"]["mean"] for job in ranked] == sorted(scores, reverse=sign > 0)
    assert ranked[0]["cv"]["mean"] == study.best_value
    assert [job["test"] is not None for job in ranked] == [True, False, False, False]
    assert f"For {ranked[0]['name']}, report {metric}" in done.out


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_prints_the_command_that_goes_on(cli, store, monkeypatch, stop):
    monkeypatch.setattr(sys, "path", list(sys.path))
    module = f"held_up_{stop.value}"
    Path(f"{module}.py").write_text(HELD_UP)
    Path("hold").touch()
    line = f"-m dataset=iris model.estimator._target_={module}.HeldUp seed=0,1,2 cv.n_splits=2"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with started("-m", "runner", *line.split(), "n_jobs=1", "report=false", **pipes) as sweep:
        sweep.stdout.readline()
        while not kills.runs(Path()):  # the first job is being sent while the second runs
            time.sleep(0.01)
        sweep.send_signal(stop)
        said = sweep.communicate()[1]
    assert (sweep.returncode, "Traceback" in said) == (1, False)
    assert [run["status"] for run in kills.runs(Path())] == ["FINISHED"]
    Path("hold").unlink()
    done = cli("", *shlex.split(said.splitlines()[-1])[3:])
    assert (done.status, done.out.count("read from its folder")) == (0, 1)
    assert [run["status"] for run in kills.runs(Path())] == ["FINISHED"] * 3


def test_a_sweep_killed_at_random_moments_ends_as_an_undisturbed_one(
    cli, empty_store, tmp_path, monkeypatch
):
    def finish(folder):
        monkeypatch.chdir(folder)
        assert cli(kills.SWEEP).status == 0

    calm, stormy = tmp_path / "calm", tmp_path / "stormy"
    (calm / "outputs").mkdir(parents=True)
    shutil.copy(empty_store, calm / "outputs")
    finish(calm)
    chance = random.Random(0)
    for stop, finished in ((signal.SIGKILL, 0), (signal.SIGTERM, 1), (signal.SIGKILL, 3)):
        delay = chance.uniform(0, 0.2 if finished else 2)  # the first falls on the start-up
        assert kills.interrupt(stormy, stop, delay, finished)
    finish(stormy)
    assert kills.record(stormy) == kills.record(calm)
    assert [run["status"] for run in kills.runs(stormy)] == ["FINISHED"] * kills.JOBS
