"""The connection to Dask: a local cluster for one job, or the scheduler at an address."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from runner.messages import InputError, JobError

try:
    import dask
    from distributed import Client, KilledWorker, LocalCluster
    from distributed.utils import silence_logging_cmgr
except ImportError as error:
    raise InputError(
        'parallel=dask needs Dask. Install the extra: pip install "cv-runner[dask]", or '
        'pip install ".[dask]" in a checkout.'
    ) from error

CONNECT_SECONDS = 5
WORKER_SECONDS = 60  # an adaptive cluster starts its workers on demand


@dataclass(frozen=True)
class Cluster:
    client: Client

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.client.submit(function, *arguments, pure=False)

    @contextmanager
    def holding(self, parcel: np.ndarray) -> Iterator[Any]:
        """Put data on the cluster, as a task's result: scattered data dies with its worker."""
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
            future = self.submit(np.asarray, parcel)
        try:
            self._wait_for_a_worker()
            self._spread(future)
            yield future
        except KilledWorker as error:
            raise JobError(
                "Every Dask worker that took one of the tasks died, most often for lack of "
                "memory. Give the workers more memory or fewer threads."
            ) from error
        except CancelledError as error:
            raise JobError(
                "The Dask scheduler went away. Start it again; with the same output_dir the job "
                "goes on from its finished folds."
            ) from error
        finally:
            future.release()

    def _spread(self, future: Any) -> None:
        """Or else tasks queue at the worker that has the data. `replicate` fails if one dies."""
        touch = partial(self.client.submit, len, future, pure=False, allow_other_workers=True)
        self.client.gather([touch(workers=[worker]) for worker in self.client.nthreads()])

    def _wait_for_a_worker(self) -> None:
        try:
            self.client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError as error:
            raise JobError(
                f"The Dask scheduler has had no worker for {WORKER_SECONDS} seconds. Start one "
                f"with: dask worker {self.client.scheduler.address}"
            ) from error


@contextmanager
def connect(address: str | None, cores: int) -> Iterator[Cluster]:
    with ExitStack() as stack:
        scheduler = address or stack.enter_context(_local_cluster(cores))
        try:
            client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at parallel.address={address}. Start one with `dask "
                "scheduler`, or leave the address out for a cluster on this machine."
            ) from error
        stack.callback(_close, client)
        yield Cluster(client)


def _close(client: Client) -> None:
    with silence_logging_cmgr(logging.CRITICAL):  # a lost scheduler has been reported already
        client.close()


@contextmanager
def _local_cluster(cores: int) -> Iterator[LocalCluster]:
    # joblib's way of starting a process does not run the caller's script again, as Python's does.
    with dask.config.set({"distributed.worker.multiprocessing-method": "loky"}):
        cluster = LocalCluster(
            n_workers=cores,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",  # its HTTP server always starts: spare port 8787
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,  # as with local workers, the machine's memory is the limit
            silence_logs=logging.ERROR,
        )
        with cluster:
            yield cluster
