"""One job, from its settings to its record."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from runner.config.compose import load_config
from runner.config.schema import JobConfig
from runner.data.checks import dominant_column
from runner.data.dataset import Dataset
from runner.data.load import load_dataset
from runner.data.options import DatasetOptions
from runner.engines.final import fit_final, predict_test
from runner.engines.predict import closed_form_applies, predict
from runner.inference.evaluate import check_defined, evaluate, score_test
from runner.job import Job
from runner.learners.grid import make_grid
from runner.metrics.names import choose_metrics, needs_class_scores
from runner.output.results.record import JobRecord, make_record
from runner.output.store.folder import JobFolder
from runner.output.tracking.tracker import Tracker
from runner.parallel.cores import core_budget, library_threads
from runner.parallel.workers import Workers
from runner.result import Result
from runner.splits.make import make_plan


def run(*arguments: str, data: Any = None) -> Result:
    """Run one job.

    Parameters
    ----------
    *arguments
        What would follow ``python -m runner``: a study file, ``key=value`` pairs, or both.
    data
        A DataFrame (name its target with ``dataset.target``) or a pair ``(X, y)``, in place of
        a file.

    Raises
    ------
    InputError
        If the settings or the data are at fault. Nothing has been fitted then.
    """
    return run_experiment(load_config(arguments, in_memory=data is not None), data)


def read_dataset(config: JobConfig, data: Any = None) -> Dataset:
    options = DatasetOptions(**dict(config.dataset))
    dataset = load_dataset(options, data, config.cv.name == "time_series")
    notices = dominant_column(dataset, config.preprocess.name) if config.model.is_knn else ()
    return replace(dataset, notices=(*dataset.notices, *notices))


def prepare(config: JobConfig, data: Any = None) -> Job:
    """Read, split and check, without fitting."""
    dataset = read_dataset(config, data)
    metrics = choose_metrics(config.scoring, dataset)
    plan = make_plan(config, dataset, closed_form=closed_form_applies(config, dataset))
    grid = make_grid(config, dataset, plan, needs_class_scores(metrics))
    check_defined(dataset, plan, metrics)
    return Job(config, dataset, plan, grid, metrics)


def run_experiment(
    config: JobConfig,
    data: Any = None,
    tracker: Tracker | None = None,
    show: Callable[[JobRecord], None] = lambda result: None,
) -> Result:
    """Run a job, or take it up where it stopped. `show` gets the scores as soon as they exist."""
    tracker = tracker or Tracker(config)
    # BLAS's own threads spin for a while after each product, on the cores that the folds need.
    with library_threads(1, "blas"):
        job = prepare(config, data)
        with JobFolder(job) as folder, tracker.watching(job):
            result = folder.finished() or _compute(job, folder.checkpoints)
            show(result)
            return Result.of(tracker.send(folder.save(result)))


def _compute(job: Job, checkpoints: Path | None) -> JobRecord:
    dataset, plan, grid = job.dataset, job.plan, job.grid
    with Workers(job.config, checkpoints) as workers:
        predictions = predict(job.config, dataset, plan, grid, workers)
    evaluation = evaluate(
        dataset, plan, grid, job.metrics, predictions, job.config.select, job.config.seed
    )

    # The choice is made. Only now does a model meet the test rows.
    fit = partial(fit_final, job.config, dataset, plan, grid, evaluation.best)
    if not len(plan.test):
        return make_record(job, predictions, evaluation, fit)
    model = fit()
    with core_budget(job.config, len(plan.train)):
        tested = predict_test(model, dataset, plan)
    test_scores = score_test(dataset, plan, job.metrics, tested)
    return make_record(job, predictions, evaluation, lambda: model, tested, test_scores)
