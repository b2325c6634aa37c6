import os
import signal
import subprocess
import sys

import pytest

from runner.cli import execute
from tests.output.support import SMALL, all_runs, started

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="no helper process here"
)


def test_the_helper_ends_with_a_killed_job_which_then_gets_one_run(store):
    job = (*SMALL, "output_dir=job")
    with started("-m", "runner", *job, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGKILL)
        process.communicate(timeout=60)  # the pipe closes only once the helper is gone too
    assert execute(job) == 0
    assert [run.info.status for run in all_runs(store)] == ["FINISHED"]
