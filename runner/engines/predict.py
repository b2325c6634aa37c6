"""Chooses the engine for a job."""

from dataclasses import replace

from runner.config.schema import JobConfig
from runner.data.dataset import Dataset
from runner.engines.knn.leave_p_out import closed_form_applies, cost_notices, expected_loss
from runner.engines.predictions import Predictions
from runner.engines.refit import predict_by_refitting
from runner.learners.grid import Grid
from runner.parallel.workers import Workers
from runner.splits.plan import Plan

__all__ = ["closed_form_applies", "predict"]


def predict(
    experiment: JobConfig, dataset: Dataset, plan: Plan, grid: Grid, workers: Workers
) -> Predictions:
    """Every candidate's prediction for every held-out row of the plan."""
    if not grid.fast_knn:
        return predict_by_refitting(experiment, dataset, plan, grid, workers)
    from runner.engines.knn.engine import predict_knn

    predictions = predict_knn(experiment, dataset, plan, grid, workers)
    if plan.leave_p is None:
        notices = predictions.notices + cost_notices(experiment, dataset, plan)
        return replace(predictions, notices=notices)
    return replace(
        predictions,
        expected_loss=expected_loss(experiment, dataset, plan, grid, workers),
        engine=f"{predictions.engine}, then the closed form",
    )
