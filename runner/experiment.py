"""One job, from its settings to its record."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from runner.config.compose import load_experiment
from runner.config.schema import Experiment
from runner.data.load import load_dataset
from runner.engines.cores import core_budget, library_threads
from runner.engines.final import fit_final, predict_test
from runner.engines.grid import make_grid
from runner.engines.predict import closed_form_applies, predict
from runner.engines.workers import Workers
from runner.job import Job
from runner.output.folder import JobFolder
from runner.output.result import Result, make_result
from runner.output.tracking.tracker import Tracker
from runner.scoring.evaluate import check_defined, evaluate, score_test
from runner.scoring.metrics import choose_metrics, needs_class_scores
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
    return run_experiment(load_experiment(arguments, in_memory=data is not None), data)


def prepare(experiment: Experiment, data: Any = None) -> Job:
    """Read, split and check, without fitting."""
    dataset = load_dataset(experiment, data)
    metrics = choose_metrics(experiment.scoring, dataset)
    plan = make_plan(experiment, dataset, closed_form=closed_form_applies(experiment, dataset))
    grid = make_grid(experiment, dataset, plan, needs_class_scores(metrics))
    check_defined(dataset, plan, metrics)
    return Job(experiment, dataset, plan, grid, metrics)


def run_experiment(
    experiment: Experiment,
    data: Any = None,
    tracker: Tracker | None = None,
    show: Callable[[Result], None] = lambda result: None,
) -> Result:
    """Run a job, or take it up where it stopped. `show` gets the scores as soon as they exist."""
    tracker = tracker or Tracker(experiment)
    # BLAS's own threads spin for a while after each product, on the cores that the folds need.
    with library_threads(1, "blas"):
        job = prepare(experiment, data)
        with JobFolder(job) as folder, tracker.watching(job):
            result = folder.finished() or _compute(job, folder.checkpoints)
            show(result)
            return tracker.send(folder.save(result))


def _compute(job: Job, checkpoints: Path | None) -> Result:
    dataset, plan, grid = job.dataset, job.plan, job.grid
    with Workers(job.experiment, checkpoints) as workers:
        predictions = predict(job.experiment, dataset, plan, grid, workers)
    evaluation = evaluate(job.experiment, dataset, plan, grid, job.metrics, predictions)

    # The choice is made. Only now does a model meet the test rows.
    fit = partial(fit_final, job.experiment, dataset, plan, grid, evaluation.best)
    if not len(plan.test):
        return make_result(job, predictions, evaluation, fit)
    model = fit()
    with core_budget(job.experiment, len(plan.train)):
        tested = predict_test(model, dataset, plan)
    test_scores = score_test(job.experiment, dataset, plan, job.metrics, tested)
    return make_result(job, predictions, evaluation, lambda: model, tested, test_scores)
