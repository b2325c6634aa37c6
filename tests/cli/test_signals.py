"""A signal ends a job and its workers, whatever is being fitted."""

import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks, and sends POSIX signals")

PATIENCE = 15  # seconds, for a busy machine; the fits would take hours

ENDLESS = """
import os
from pathlib import Path
import numpy as np
from sklearn.svm import SVC

class Endless(SVC):
    def fit(self, X, y):
        Path(f"fitting-{os.getpid()}").touch()
        if self.verbose:
            sum(range(10**15))  # in C, with the GIL held
        noise = np.random.default_rng(0).normal(size=(2000, 5))
        SVC(kernel="linear", C=1e12).fit(noise[:, 1:], noise[:, 0] > 0)
"""


def alive(processes):
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] * (process.is_running() and process.status() != "zombie")
    return found


def wait_until(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.parametrize(
    ("stop", "cores", "holds_gil", "status"),
    [
        (signal.SIGTERM, 2, False, 1),
        (signal.SIGINT, 1, False, 1),
        (signal.SIGTERM, 1, True, -signal.SIGKILL),
        (signal.SIGKILL, 2, False, -signal.SIGKILL),
    ],
)
def test_a_signal_during_a_long_fit_leaves_no_process(stop, cores, holds_gil, status):
    Path("endless.py").write_text(ENDLESS)
    line = f"dataset=iris tracking=none output_dir=job n_jobs={cores}"
    line += f" model.estimator._target_=endless.Endless model.estimator.verbose={holds_gil}"
    job = psutil.Popen(
        [sys.executable, "-m", "runner", *line.split()],
        stderr=subprocess.PIPE,
        text=True,
    )
    family = [job]
    try:
        assert wait_until(lambda: len([*Path().glob("fitting-*")]) >= cores, 120)
        time.sleep(0.3)
        family += job.children(recursive=True)
        job.send_signal(stop)
        assert wait_until(lambda: not alive(family), PATIENCE)
    finally:
        for process in alive(family):
            process.kill()
    said = job.communicate()[1]
    assert job.wait() == status
    if stop != signal.SIGKILL:
        assert said.strip().splitlines()[0] == "Interrupted. To go on:"
        assert said.count("\n") == 3
        assert said.endswith(f"output_dir={Path('job').resolve()}\n")
