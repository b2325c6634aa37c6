import json
import random
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from joblib import cpu_count

import runner
from benchmarks import kills
from runner import InputError
from runner.config.request import read_request
from runner.sweep.plan import plan_sweep
from tests.support import command, notice_codes

QUIET = "dataset=iris tracking=none report=false output_dir=sweep"

SWEEPER = """
from dataclasses import dataclass
from pathlib import Path
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.plugins.sweeper import Sweeper

class Ends(Sweeper):
    def __init__(self, direction):
        self.direction = direction

    def setup(self, **given):
        self.launcher = Plugins.instance().instantiate_launcher(**given)

    def sweep(self, arguments):
        key, space = arguments[-1].split("=")
        ends = space.removeprefix("interval(").rstrip(")").split(",")
        done = self.launcher.launch([[f"{key}={end}"] for end in ends], 0)
        Path("told").write_text(repr([self.direction, *(job.return_value for job in done)]))

node = {"_target_": "hydra_plugins.ends.Ends", "direction": "minimize"}
ConfigStore.instance().store(group="hydra/sweeper", name="ends", node=node)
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


def test_a_failed_job_is_reported_and_marked_while_the_others_finish(cli):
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


def test_a_sweeper_plugin_gets_the_cross_validation_scores_and_their_direction(tmp_path):
    Path("hydra_plugins").mkdir()
    Path("hydra_plugins/ends.py").write_text(SWEEPER)
    search = "model=svm model.estimator.C=interval(0.01,10) hydra/sweeper=ends"
    done = command("-m", *QUIET.split(), *search.split())
    assert done.returncode == 0, done.stderr
    assert [job["name"] for job in jobs()] == ["model.estimator.C=0.01", "model.estimator.C=10"]
    assert Path("told").read_text() == repr(["maximize", *(job["cv"]["mean"] for job in jobs())])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_prints_the_command_that_goes_on(cli, stop):
    line = "-m dataset=iris k_grid=3 tracking=none report=false seed=range(30)"
    started = subprocess.Popen(
        [sys.executable, "-m", "runner", *line.split()],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    started.stdout.readline()
    started.send_signal(stop)
    said = started.communicate()[1]
    assert (started.returncode, "Traceback" in said) == (1, False)
    assert cli("", *shlex.split(said.splitlines()[-1])[3:]).status == 0
    [folder] = Path("outputs").iterdir()
    assert len(list(folder.glob("*/result.json"))) == 30


def test_a_sweep_killed_at_random_moments_ends_as_an_undisturbed_one(tmp_path):
    calm, stormy = tmp_path / "calm", tmp_path / "stormy"
    kills.finish(calm)
    chance = random.Random(0)
    for stop, finished in ((signal.SIGKILL, 0), (signal.SIGTERM, 1), (signal.SIGKILL, 3)):
        delay = chance.uniform(0, 0.2 if finished else 2)  # the first falls on the start-up
        assert kills.interrupt(stormy, stop, delay, finished)
    kills.finish(stormy)
    assert kills.record(stormy) == kills.record(calm)
    assert [run["status"] for run in kills.runs(stormy)] == ["FINISHED"] * kills.JOBS
