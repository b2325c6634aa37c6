"""Order, laziness, the core budget, checkpoints and dying workers."""

import multiprocessing
import os
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_info

from runner.messages import JobError
from runner.parallel import checkpoints, processes, progress
from runner.parallel.checkpoints import Checkpoints
from runner.parallel.workers import Workers
from tests.support import means, quick


def workers(cores=2, folder=None):
    return Workers(cores, folder)


@pytest.fixture
def eager(monkeypatch):
    """Any work at all seems worth worker processes."""
    monkeypatch.setattr(processes, "NEW_POOL_SECONDS", 0)
    monkeypatch.setattr(processes, "IDLE_POOL_SECONDS", 0)


def test_threads_keep_the_order_and_do_not_run_far_ahead():
    started = []
    results = workers().map(
        lambda _, n: started.append(n) or n, None, range(99), name="n", threads=True
    )
    assert next(results) == 0
    time.sleep(0.05)
    assert len(started) < 10
    assert list(results) == list(range(1, 99))


def test_threads_run_side_by_side_with_one_library_thread_each():
    def meet(barrier, _):
        barrier.wait(timeout=20)
        return {pool["num_threads"] for pool in threadpool_info()}

    before = threadpool_info()
    assert (
        list(workers().map(meet, threading.Barrier(2), "ab", name="n", threads=True)) == [{1}] * 2
    )
    assert threadpool_info() == before


def test_a_tiny_job_stays_in_this_process(monkeypatch):
    monkeypatch.setattr(processes, "IDLE_POOL_SECONDS", processes.NEW_POOL_SECONDS)
    assert set(workers().map(lambda *_: os.getpid(), None, range(5), name="n")) == {os.getpid()}


def test_long_work_moves_to_worker_processes_in_order(eager):
    def task(shared, number):
        time.sleep(0.02)
        return shared + number, os.getpid()

    numbers, ids = zip(*workers().map(task, 10, range(6), name="n"), strict=True)
    assert numbers == tuple(range(10, 16))
    assert ids[-1] != os.getpid()


def test_short_jobs_add_up_to_the_start_of_worker_processes(monkeypatch):
    monkeypatch.setattr(processes, "_running", set)
    pool = processes.WorkerProcesses()
    for _ in range(100):
        pool.forgo(processes.IDLE_POOL_SECONDS)  # they would not have helped
    assert pool.cost() == processes.NEW_POOL_SECONDS
    for _ in range(3):
        pool.forgo(processes.NEW_POOL_SECONDS / 2)
    assert pool.cost() == processes.IDLE_POOL_SECONDS


def test_the_callers_own_worker_processes_are_used_and_left_running(eager):
    def task(*_):
        time.sleep(0.02)
        return os.getpid()

    with parallel_config("loky", inner_max_num_threads=1):
        Parallel(2)(delayed(task)() for _ in range(2))
    theirs = {child.pid for child in multiprocessing.active_children()}
    assert list(workers().map(task, None, range(6), name="n"))[-1] in theirs
    assert theirs == {child.pid for child in multiprocessing.active_children()}


def test_the_time_left_leaves_out_first_tasks_that_load_code(monkeypatch, capsys):
    now = 0.0
    monkeypatch.setattr(progress, "time", SimpleNamespace(perf_counter=lambda: now))
    with progress.Progress(cores=1, shown=True).step("rank", [1] * 12, whole=False) as advance:
        for seconds in (10, 1):
            now += seconds
            advance(1, seconds)
    assert capsys.readouterr().err == "rank, 2 of 12, about 10 s left in this step\n"


def test_scores_are_the_same_in_worker_processes(eager):
    job = ["dataset=wine", "model=linear", "scoring=log_loss", "cv.n_splits=4"]
    assert means(quick(*job, "n_jobs=2"), "log_loss") == means(quick(*job, "n_jobs=1"), "log_loss")


def test_a_dead_worker_gets_a_clear_message(eager):
    def task(parent, _):
        time.sleep(0.02)
        if os.getpid() != parent:
            os._exit(1)

    with pytest.raises(JobError, match="worker process died"):
        list(workers().map(task, os.getpid(), range(6), name="n"))


def test_an_interrupted_map_goes_on_from_its_checkpoints(monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_PER_FILE", 0)
    calls = []

    def task(stop, number):
        if number == stop:
            raise KeyboardInterrupt
        time.sleep(0.002)
        calls.append(number)
        return number**2

    with pytest.raises(KeyboardInterrupt):
        list(workers(1, Path("saved")).map(task, 3, range(5), name="n"))
    assert list(workers(2, Path("saved")).map(task, None, range(5), name="n", threads=True)) == [
        0, 1, 4, 9, 16,
    ]  # fmt: skip
    assert sorted(calls) == [0, 1, 2, 3, 4]
    assert list(workers(1, Path("saved")).map(lambda *_: "new", None, [0], name="other")) == ["new"]


def test_only_results_that_repay_their_writing_are_saved():
    saved = Checkpoints(Path("saved"), "n", cores=1)
    saved.offer(0, np.zeros(2_000_000), seconds=1)
    saved.offer(1, "quick", seconds=0.01)
    assert not Path("saved").exists()
    saved.offer(2, "slow", seconds=1)
    again = Checkpoints(Path("saved"), "n", cores=1)
    assert 0 not in again
    assert (again.take(1), again.take(2)) == ("quick", "slow")


@pytest.mark.parametrize(
    "damage",
    [lambda old: old[:-5], lambda old: old[:2000] + bytes(256) + old[2256:], lambda _: b""],
)
def test_a_damaged_checkpoint_is_computed_again(damage):
    Checkpoints(Path("saved"), "n", cores=1).offer(0, np.ones(1000), seconds=1)
    [path] = Path("saved/n").iterdir()
    Checkpoints(Path("saved"), "n", cores=1).offer(1, "kept", seconds=1)
    path.write_bytes(damage(path.read_bytes()))
    results = workers(1, Path("saved")).map(lambda *_: "again", None, range(2), name="n")
    assert list(results) == ["again", "kept"]


def test_a_checkpoint_is_on_the_disk_before_it_counts(monkeypatch):
    flushed = []
    monkeypatch.setattr(
        os,
        "fsync",
        lambda file: flushed.append((os.fstat(file).st_size, [*Path().rglob("*.pickle")])),
    )
    Checkpoints(Path("saved"), "n", cores=1).offer(0, "slow", seconds=1)
    [path] = Path("saved/n").iterdir()
    assert flushed == [(path.stat().st_size, [])]


def test_a_checkpoint_that_cannot_be_written_gets_a_clear_message():
    Path("saved").write_text("a file in the way")
    with pytest.raises(JobError, match="Cannot write a checkpoint"):
        Checkpoints(Path("saved"), "n", cores=1).offer(0, "slow", seconds=1)
