"""A job's core budget, and the threads of BLAS and OpenMP that it must cover too."""

import re
import sys
from contextlib import AbstractContextManager
from functools import cache, lru_cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

MAX_WORKERS_PER_CORE = 4  # more only cost memory: each worker process takes some 150 MB

_SCIPYS = re.compile(r"scipy\.libs|scipy/\.dylibs")
_machine_cores = cache(cpu_count)


def count_cores(n_jobs: int) -> int:
    if n_jobs > 0:
        return min(n_jobs, MAX_WORKERS_PER_CORE * _machine_cores())
    return max(1, _machine_cores() + 1 + n_jobs)


def core_budget(cores: int, rows: int) -> AbstractContextManager[Any]:
    """For work that does not go through `Workers`. A few rows do not repay threads."""
    return library_threads(cores if rows > 1000 else 1, ["blas", "openmp"])


def library_threads(count: int, kinds: str | list[str]) -> AbstractContextManager[Any]:
    pools = _scan(len(sys.modules)).select(user_api=kinds)
    if count > 1:
        # SciPy's wheels bring a second BLAS. Idle threads spin, so two pools slow each other down:
        # a logistic regression takes 2.5 times as long as on one thread.
        paths = (pool.filepath for pool in pools.lib_controllers)
        pools = pools.select(filepath=[path for path in paths if not _SCIPYS.search(path)])
    return pools.limit(limits=min(count, _machine_cores()))


@lru_cache(maxsize=1)
def _scan(modules: int) -> ThreadpoolController:
    """The scan takes milliseconds, and only an import can change what it finds."""
    return ThreadpoolController()
