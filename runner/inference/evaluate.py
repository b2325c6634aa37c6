"""From held-out predictions to scores, the choice, and how far both can be trusted."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from runner.data.dataset import Dataset
from runner.engines.predictions import Predictions
from runner.inference.baseline import prior, priors_by_split
from runner.inference.choice import Choice, best_by_model, level_with
from runner.inference.compare import differences_from, paired_statistics
from runner.inference.cross_fit import CrossFit
from runner.inference.estimates import Scored, baselines, estimates, with_intervals
from runner.inference.evaluation import Estimate, Evaluation, Nested
from runner.inference.notices import edge_notices, pooling_notices, undefined_notices
from runner.inference.race import finished, finishers_only, with_dropped, with_dropped_models
from runner.inference.selection import (
    Bootstrap,
    make_rule,
    merits,
    possible_winners,
)
from runner.learners.grid import Grid
from runner.messages import InputError, Message
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import held_out_by, one_split
from runner.metrics.measure import measure, of_choices, perfect_score
from runner.metrics.metric import Metric, most_clusters
from runner.splits.plan import Plan


def check_defined(dataset: Dataset, plan: Plan, metrics: Sequence[Metric]) -> None:
    """Refuse, before any fit, a metric that the held-out rows themselves cannot define."""
    splits = plan.splits
    held_out = splits.pair_rows[: splits.offsets[len(plan.main)]]
    if np.ptp(dataset.y[plan.train[held_out]]):
        return
    held = held_out_by(dataset, plan, plan.main, 1)
    for metric in metrics:
        if np.isnan(perfect_score(metric, held)):
            raise InputError(
                f"scoring={metric.name} is not defined on the held-out rows, whose target has "
                "only one value. Hold out more rows, or use another metric."
            )


def evaluate(
    dataset: Dataset,
    plan: Plan,
    grid: Grid,
    metrics: Sequence[Metric],
    predictions: Predictions,
    select: str,
    seed: int,
    cross_fitted: CrossFit | None = None,
    baseline_class: int | None = None,
) -> Evaluation:
    """Score every candidate and choose one, from the training rows alone.

    Parameters
    ----------
    cross_fitted
        For the correction, where the predictions are at thresholds tuned on these very rows.
    baseline_class
        What the baseline predicts, if that is not the commonest class.

    Raises
    ------
    InputError
        If there is a choice to make, and the first metric is undefined for every candidate.
    """
    first, clusters = metrics[0], most_clusters(metrics)
    held = held_out_by(dataset, plan, plan.main, clusters)
    inner = [
        held_out_by(dataset, plan, fold.inner, 1 if select == "best" else clusters)
        for fold in plan.outer
    ]
    results = measure([(m, held) for m in metrics] + [(first, each) for each in inner], predictions)
    races = [plan.main] * len(metrics) + [fold.inner for fold in plan.outer]
    results = list(map(finishers_only, results, (finished(predictions, each) for each in races)))
    finishers = finished(predictions, plan.main)
    scores, inner_scores = results[0], results[len(metrics) :]
    if len(grid) > 1 and np.isnan(scores.mean).all():
        start = f"scoring={first.name} is undefined for every candidate: "
        raise InputError(Message(start, scores.reason, ". Use another metric, or another model."))

    baseline = baselines(metrics, held, priors_by_split(dataset, plan, held), baseline_class)
    scored = with_intervals(held, results[: len(metrics)], predictions.values[held.pairs], baseline)
    rule = make_rule(select, first.sign, held, scores, grid)
    resample = (len(grid) > 1 or cross_fitted is not None) and len(held.clusters) > 1
    bootstrap = Bootstrap.of(held.clusters.shares, len(held.sizes), seed) if resample else None
    choice = Choice.of(first, held, scores, rule, bootstrap, cross_fitted)
    best = choice.best

    corrected = nested = None
    if bootstrap is not None:
        corrected = {one.metric.name: choice.corrected(one, bootstrap) for one in scored}
    if plan.outer:
        choices = tuple(
            int(make_rule(select, first.sign, rows, each, grid).choose(each.mean))
            for rows, each in zip(inner, inner_scores, strict=True)
        )
        nested = _nested(dataset, plan, predictions, choices, inner_scores, baseline)
    tables = {one.metric.name: one.table(best) for one in scored}
    tables = with_dropped(tables, dataset, plan, metrics, predictions)
    folds_run = None if predictions.ran is None else predictions.ran[: len(plan.main)].sum(axis=0)
    by_model = best_by_model(grid, scored[0], rule, bootstrap, cross_fitted, best, finishers)
    if folds_run is not None:
        by_model = with_dropped_models(by_model, grid, first, tables[first.name].mean, folds_run)
    training = training_scores(dataset, plan, metrics, predictions.training)
    of_baseline = paired_statistics(first, held, baseline[0].scores)
    comparable = np.isfinite([of_baseline["score"], scores.mean[best]]).all()
    against_baseline = (
        differences_from(0, [of_baseline, choice.statistics])[1] if comparable else None
    )
    return Evaluation(
        scores=tables,
        best=best,
        level_with_best=level_with(best, possible_winners(first, held, scores, seed), by_model),
        by_model=by_model,
        corrected=corrected,
        baseline=estimates(baseline),
        against_baseline=against_baseline,
        nested=nested,
        training_scores={name: np.where(finishers, of, np.nan) for name, of in training.items()},
        error_shapes={one.metric.name: one.shape(best) for one in scored},
        evidence=choice.statistics,
        notices=edge_notices(grid, merits(first.sign, scores.mean))
        + pooling_notices(scored, best)
        + undefined_notices(scored if finishers.all() else _among(scored, finishers)),
        folds_run=folds_run,
    )


def score_test(
    dataset: Dataset,
    plan: Plan,
    metrics: Sequence[Metric],
    tested: Predictions,
    evaluation: Evaluation | None = None,
) -> dict[str, Estimate]:
    """The final model's scores, less any that are undefined (AUC of one class).

    The intervals allow for the tails and the persistence of the errors in `evaluation`.
    """
    held = one_split(dataset, plan, plan.test, most_clusters(metrics))
    baseline = baselines(metrics, held, prior(dataset, dataset.y[plan.train])[None])
    results = measure([(metric, held) for metric in metrics], tested)
    known = evaluation.error_shapes if evaluation else None
    return estimates(with_intervals(held, results, tested.values, baseline, known))


def training_scores(
    dataset: Dataset, plan: Plan, metrics: Sequence[Metric], training: Predictions | None
) -> dict[str, np.ndarray]:
    """Each candidate's scores on `Plan.training_sample`, as `validation_curve` averages them."""
    if training is None:
        return {}
    sample = plan.training_sample
    sizes = np.array([len(rows) for rows in sample.values()])
    held = one_split(dataset, plan, plan.train[np.concatenate(list(sample.values()))], 1)
    held = replace(held, sizes=sizes)
    metrics = [m for m in metrics if m.needs == "values" or training.class_scores is not None]
    # Samples of the training rows are small, and so are pooled wherever folds would be.
    whole = np.array_equal(sizes, plan.splits.train_sizes[list(sample)])
    found, results = {}, measure([(metric, held) for metric in metrics], training)
    for metric, scores in zip(metrics, results, strict=True):
        means = scores.folds.mean(axis=0) if whole and scores.defined.all() else scores.mean
        found[metric.name] = np.where(np.isnan(means), scores.mean, means)
    return found


def _among(scored: Sequence[Scored], candidates: np.ndarray) -> list[Scored]:
    return [replace(one, scores=one.scores.among(candidates)) for one in scored]


def _nested(
    dataset: Dataset,
    plan: Plan,
    predictions: Predictions,
    choices: tuple[int, ...],
    inner: Sequence[FoldScores],
    baseline: Sequence[Scored],
) -> Nested:
    """Score the choice of each outer fold's inner splits on that fold."""
    metrics = [one.metric for one in baseline]
    splits = np.array([fold.split for fold in plan.outer])
    held = held_out_by(dataset, plan, splits, most_clusters(metrics))
    chosen = of_choices(
        predictions, np.asarray(held.pairs), np.repeat(choices, held.sizes), metrics
    )
    held = replace(held, pairs=slice(None))
    scored = with_intervals(
        held, measure([(m, held) for m in metrics], chosen), chosen.values, baseline
    )
    tables = {one.metric.name: one.table() for one in scored}
    return Nested(
        scores=estimates(scored),
        std={name: None if t.std is None else float(t.std[0]) for name, t in tables.items()},
        choices=choices,
        outer={name: table.folds[:, 0] for name, table in tables.items()},
        inner=np.array([scores.mean for scores in inner]),
    )
