"""SQLite stores that are new, older, someone else's, or moved."""

import os
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

import runner
from runner import InputError
from runner.output.tracking.sync import sync
from runner.output.tracking.ui import serve
from tests.output.support import SMALL, all_runs, local_client, run_id, started
from tests.support import script

# Forked after the imports, so that all eight reach the missing store at the same moment.
RACE = f"""
import multiprocessing, sys
import mlflow.store.tracking.sqlalchemy_store, sqlalchemy.orm
from runner.experiment import load_config, run_experiment
sqlalchemy.orm.configure_mappers()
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
    with started(*script(RACE)) as race:
        assert race.wait(300) == 0
    assert [run.info.status for run in all_runs(local_client())] == ["FINISHED"] * 8


def half_made():
    return [file for file in Path("outputs").glob(".partial-store-*") if "journal" not in file.name]


def test_a_kill_while_the_store_is_made_leaves_nothing_broken():
    job = (*SMALL, "output_dir=job")
    with started(*script(f"import runner; runner.run(*{job})")) as process:
        while sum(map(os.path.getsize, half_made()[:1])) < 100_000:
            assert process.poll() is None
            time.sleep(0.005)
    assert half_made()
    assert not Path("outputs/mlflow.db").exists()
    runner.run(*job)
    assert [run.info.status for run in all_runs(local_client())] == ["FINISHED"]
    assert not half_made()


def change(file, statement):
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(statement)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("UPDATE alembic_version SET version_num = '0584bdc529eb'", "earlier.*mlflow db upgrade"),
        ("UPDATE alembic_version SET version_num = 'future'", "later release"),
        ("DROP TABLE experiments", "not an MLflow store's"),
    ],
)
def test_someone_elses_database_is_refused_and_left_as_it_is(empty_store, statement, words):
    Path("team").mkdir()
    file = Path(shutil.copy(empty_store, "team"))
    change(file, statement)
    change(file, "DROP TABLE spans")  # MLflow migrates whatever lacks a table
    before, uri = file.read_bytes(), "sqlite:///team/mlflow.db"
    with pytest.raises(InputError, match=words):
        runner.run(*SMALL, f"tracking.uri={uri}", "output_dir=job")
    assert not Path("job/result.json").exists()
    with pytest.raises(InputError, match=words):
        serve(uri)
    runner.run(*SMALL, "tracking=none", "output_dir=job")
    assert not sync(["job"], uri)
    assert file.read_bytes() == before


def test_a_query_is_no_part_of_a_stores_name(empty_store):
    shutil.copy(empty_store, "x.db")
    result = runner.run(*SMALL, "tracking.uri=sqlite:///x.db?timeout=30")
    assert [path.name for path in Path().glob("x.db*")] == ["x.db"]
    with closing(sqlite3.connect("x.db")) as database:
        assert database.execute("SELECT run_uuid FROM runs").fetchall() == [(run_id(result),)]


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_project_uses_the_store_that_came_with_it(
    empty_store, tmp_path, monkeypatch, carry
):
    Path("old/outputs").mkdir(parents=True)
    shutil.copy(empty_store, "old/outputs")
    monkeypatch.chdir("old")
    runner.run(*SMALL, "output_dir=outputs/first")
    monkeypatch.chdir(tmp_path)
    carry("old", "new")
    left = sorted(Path("old").rglob("*"))
    monkeypatch.chdir("new")
    assert sync()
    runner.run(*SMALL)
    runs = all_runs(local_client())
    assert len(runs) == 2
    for run in runs:
        folder = Path("outputs/mlartifacts", run.info.run_id, "artifacts").absolute()
        assert run.info.artifact_uri == folder.as_uri()
        assert (folder / "folds.parquet").exists()
    monkeypatch.chdir(tmp_path)
    assert sorted(Path("old").rglob("*")) == left


def test_a_job_folder_that_moves_alone_keeps_its_store(store):
    result = runner.run(*SMALL, "output_dir=outputs/job")
    Path("kept/here").mkdir(parents=True)
    shutil.move("outputs/job", "kept/here")
    assert sync(["kept"])
    assert [run.info.run_id for run in all_runs(store)] == [run_id(result)]
