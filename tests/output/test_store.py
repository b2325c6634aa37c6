"""First runs that race, or die, while the store is being made."""

import os
import sys
import time
from pathlib import Path

import pytest

import runner
from tests.output.support import SMALL, all_runs, local_client, started

# Forked after the imports, so that all eight reach the missing store at the same moment.
RACE = f"""
import multiprocessing, sys
import mlflow.store.tracking.sqlalchemy_store
from runner.experiment import load_config, run_experiment
fork = multiprocessing.get_context("fork")
gate = fork.Barrier(8)
def job():
    result = run_experiment(load_config({SMALL}), show=lambda _: gate.wait(120))
    assert result.summary["mlflow"], result.summary["notices"]
jobs = [fork.Process(target=job) for _ in range(8)]
for each in jobs: each.start()
for each in jobs: each.join()
sys.exit(any(each.exitcode for each in jobs))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_eight_first_runs_at_once_give_eight_finished_runs():
    with started("-c", RACE) as race:
        assert race.wait(300) == 0
    assert [run.info.status for run in all_runs(local_client())] == ["FINISHED"] * 8


def half_made():
    return [file for file in Path("outputs").glob(".partial-store-*") if "journal" not in file.name]


def test_a_kill_while_the_store_is_made_leaves_nothing_broken():
    job = (*SMALL, "output_dir=job")
    with started("-c", f"import runner; runner.run(*{job})") as process:
        while sum(map(os.path.getsize, half_made()[:1])) < 100_000:
            assert process.poll() is None
            time.sleep(0.005)
    assert half_made()
    assert not Path("outputs/mlflow.db").exists()
    runner.run(*job)
    assert [run.info.status for run in all_runs(local_client())] == ["FINISHED"]
    assert not half_made()
