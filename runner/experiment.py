"""One job, from its settings to its record."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from runner.config.compose import load_config
from runner.config.schema import JobConfig
from runner.core import cross_validate
from runner.job import Job
from runner.output.results.record import JobRecord, make_record
from runner.output.store.folder import JobFolder
from runner.output.tracking.client import without_autologging
from runner.output.tracking.tracker import Tracker
from runner.parallel.cores import library_threads
from runner.parallel.workers import Workers
from runner.prepare.job import prepare
from runner.prepare.objects import from_argument, from_keywords
from runner.result import Result

Show = Callable[[JobRecord], None]


def run(
    *arguments: str | Path | Mapping[str, Any],
    data: Any = None,
    model: Any = None,
    grid: Any = None,
    cv: Any = None,
    groups: Any = None,
    scoring: Any = None,
    **settings: Any,
) -> Result:
    """Run one job.

    Parameters
    ----------
    *arguments : str or mapping
        What would follow ``python -m runner``: a study file, ``key=value`` pairs, or both. A
        mapping gives keys their values in Python.
    data : DataFrame or (X, y), optional
        In place of a file. Name a DataFrame's target with ``dataset.target``.
    model : str, estimator, list or dict, optional
        One model or several; a dict names them. An estimator gets X as it was given, unless
        ``preprocess`` is set.
    grid : dict or list of dicts, optional
        As ``param_grid`` of GridSearchCV. For a dict of models, one such for each name.
    cv : str, int, splitter or iterable of (train, held_out), optional
        It divides the rows that the test split leaves. Index pairs are positions in `data`.
    groups : array-like or column name, optional
        Rows of one group stay on one side of every split.
    scoring : str, scorer, function, list or dict, optional
        The first picks the winner.
    **settings
        Any other key, as in ``seed=1`` or ``split={"test": 0.3}``.

    Raises
    ------
    InputError
        If the settings or the data are at fault. Nothing has been fitted then.
    """
    words = [from_argument(each) for each in (*arguments, settings)]
    keywords = from_keywords(model, grid, cv, groups, scoring)
    return run_experiment(load_config([*words, keywords], in_memory=data is not None), data)


def run_experiment(
    config: JobConfig, data: Any = None, tracker: Tracker | None = None, show: Show | None = None
) -> Result:
    tracker = tracker or Tracker(config)
    with running(config, data, tracker, show):
        return Result.of(tracker.wait())


@contextmanager
def running(
    config: JobConfig, data: Any, tracker: Tracker, show: Show | None = None
) -> Iterator[JobRecord]:
    """Run a job, or take it up where it stopped. `show` gets the scores as soon as they exist.

    The block starts when the record is on disk and on its way to MLflow. It holds the folder.
    """
    with ExitStack() as held:
        # BLAS's own threads spin for a while after each product, on the cores that the folds need.
        with library_threads(1, "blas"), without_autologging():
            job = prepare(config, data)
            folder = held.enter_context(JobFolder(job))
            with tracker.watching(job):
                result = folder.finished() or _compute(job, folder.checkpoints)
                if show:
                    show(result)
                result = folder.save(result)
            tracker.send(result)
        yield result


def _compute(job: Job, checkpoints: Path | None) -> JobRecord:
    parallel = job.config.parallel
    dask = parallel.name == "dask"
    with Workers(job.config.n_jobs, checkpoints, dask, parallel.address, verbose=True) as workers:
        findings = cross_validate(job, workers)
        diagnosis = job.diagnostics.run(job, findings, workers)
    # The final model may be fitted later, when it is first asked for.
    model = without_autologging()(findings.model)
    return make_record(job, replace(findings, model=model), diagnosis)
