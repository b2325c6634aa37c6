"""Real Dask processes on 127.0.0.1."""

import os
import socket
import subprocess
import sys
import time

import pandas as pd
import pytest
from joblib import effective_n_jobs

from runner.messages import InputError
from runner.parallel.workers import Workers
from tests.support import quick

distributed = pytest.importorskip("distributed")

FOREST = ["model=random_forest", "model.estimator.n_estimators=10", "cv.n_splits=5"]


def dask_command(*arguments):
    line = [sys.executable, "-m", "dask", *arguments, "--host=127.0.0.1", "--no-dashboard"]
    local = "--dashboard-address=127.0.0.1:0"
    return subprocess.Popen([*line, local], stderr=subprocess.DEVNULL)


@pytest.fixture
def cluster(tmp_path):
    """A scheduler's address and its two worker processes."""
    file = f"--scheduler-file={tmp_path / 'scheduler.json'}"
    processes = [dask_command("scheduler", "--port=0", file)]
    processes += [dask_command("worker", "--nthreads=1", "--no-nanny", file) for _ in range(2)]
    try:
        with distributed.Client(scheduler_file=tmp_path / "scheduler.json", timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_scores_equal_the_local_ones_though_a_worker_is_killed(cluster, monkeypatch):
    address, processes = cluster
    remote = ["parallel=dask", f"parallel.address={address}"]
    pd.testing.assert_frame_equal(quick(*remote).scores, quick().scores, check_exact=True)

    def where(shared, _):
        time.sleep(0.1)
        assert effective_n_jobs(None) == 1  # an estimator's own joblib calls stay in the task
        return os.getpid(), id(shared)

    with Workers(dask=True, address=address) as workers:
        copies = set(workers.map(where, [], range(20), name="n"))
    assert sorted(pid for pid, _ in copies) == sorted(process.pid for process in processes)

    local, undisturbed = quick(*FOREST).scores, Workers.map

    def disturbed(*arguments, **options):
        results = undisturbed(*arguments, **options)
        yield next(results)
        processes[0].kill()
        yield from results

    monkeypatch.setattr(Workers, "map", disturbed)
    pd.testing.assert_frame_equal(quick(*FOREST, *remote).scores, local, check_exact=True)
    assert processes[0].poll() is not None


SCRIPT = """
import multiprocessing, os
from runner.parallel.workers import Workers

with Workers(1, dask=True) as workers:
    [first], [second] = (workers.map(lambda *_: os.getpid(), None, [0], name=n) for n in "ab")
assert first == second != os.getpid()
assert first not in [child.pid for child in multiprocessing.active_children()]
print("ran")
"""


def test_a_local_cluster_serves_a_script_without_a_main_guard_and_is_closed(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    ended = subprocess.run([sys.executable, "script.py"], capture_output=True, text=True)
    assert (ended.stdout, ended.stderr) == ("ran\n", "")


def test_no_scheduler(monkeypatch):
    monkeypatch.setattr("runner.parallel.cluster.CONNECT_SECONDS", 0.3)
    with socket.socket() as ours, pytest.raises(InputError, match="No Dask scheduler answers"):
        ours.bind(("127.0.0.1", 0))
        quick("parallel=dask", f"parallel.address=tcp://127.0.0.1:{ours.getsockname()[1]}")


def test_dask_is_not_installed(monkeypatch):
    monkeypatch.delitem(sys.modules, "runner.parallel.cluster", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"cv-runner\[dask\]"):
        quick("parallel=dask")
