"""From held-out predictions to scores, the choice, and how far both can be trusted."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from runner.design import Design
from runner.engines.predictions import Predictions
from runner.inference.baseline import prior, priors_by_split
from runner.inference.choice import Choice, CrossFit, choose, level_with
from runner.inference.compare import differences_from, paired_statistics
from runner.inference.estimates import Scored, baselines, estimates, with_intervals
from runner.inference.evaluation import Estimate, Evaluation, Nested
from runner.inference.notices import edge_notices, pooling_notices, undefined_notices
from runner.inference.race import finished, finishers_only, with_dropped, with_dropped_models
from runner.inference.selection import merits, possible_winners
from runner.messages import InputError, Message
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut, one_split
from runner.metrics.measure import measure, of_choices
from runner.metrics.metric import most_clusters


def evaluate(
    design: Design,
    predictions: Predictions,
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
    dataset, plan, grid, metrics = design.dataset, design.plan, design.grid, design.metrics
    first, held = metrics[0], design.held_out(plan.main)
    inner = [design.held_out(f.inner, 1 if design.select == "best" else None) for f in plan.outer]
    results = measure([(m, held) for m in metrics] + [(first, each) for each in inner], predictions)
    races = [plan.main] * len(metrics) + [fold.inner for fold in plan.outer]
    results = list(map(finishers_only, results, (finished(predictions, each) for each in races)))
    finishers = finished(predictions, plan.main)
    scores = results[0]
    if len(grid) > 1 and np.isnan(scores.mean).all():
        start = f"scoring={first.name} is undefined for every candidate: "
        raise InputError(Message(start, scores.reason, ". Use another metric, or another model."))

    baseline = baselines(metrics, held, priors_by_split(dataset, plan, held), baseline_class)
    scored = with_intervals(held, results[: len(metrics)], predictions.values[held.pairs], baseline)
    choice = Choice.of(design, scored[0], cross_fitted)
    best, corrected, nested = choice.best, None, None
    if choice.bootstrap is not None:
        corrected = {one.metric.name: choice.corrected(one) for one in scored}
    if plan.outer:
        nested = _nested(design, predictions, inner, results[len(metrics) :], baseline)
    tables = {one.metric.name: one.table(best) for one in scored}
    tables = with_dropped(tables, dataset, plan, metrics, predictions)
    folds_run = None if predictions.ran is None else predictions.ran[: len(plan.main)].sum(axis=0)
    by_model = choice.by_model(grid, finishers)
    if folds_run is not None:
        by_model = with_dropped_models(by_model, grid, first, tables[first.name].mean, folds_run)
    training = training_scores(design, predictions.training)
    paired = [paired_statistics(first, held, baseline[0].scores), choice.statistics]
    comparable = np.isfinite([each["score"] for each in paired]).all()
    possible = possible_winners(first, held, scores, design.seed)
    return Evaluation(
        scores=tables,
        best=best,
        level_with_best=level_with(best, possible, by_model),
        by_model=by_model,
        corrected=corrected,
        baseline=estimates(baseline),
        against_baseline=differences_from(0, paired)[1] if comparable else None,
        nested=nested,
        training_scores={name: np.where(finishers, of, np.nan) for name, of in training.items()},
        error_shapes={one.metric.name: one.shape(best) for one in scored},
        evidence=choice.statistics,
        notices=edge_notices(grid, merits(first.sign, scores.mean))
        + pooling_notices(scored, best)
        + undefined_notices(scored, finishers),
        folds_run=folds_run,
    )


def score_test(
    design: Design, tested: Predictions, evaluation: Evaluation | None = None
) -> dict[str, Estimate]:
    """The final model's scores, less any that are undefined (AUC of one class).

    The intervals allow for the tails and the persistence of the errors in `evaluation`.
    """
    dataset, plan, metrics = design.dataset, design.plan, design.metrics
    held = one_split(dataset, plan, plan.test, most_clusters(metrics))
    baseline = baselines(metrics, held, prior(dataset, dataset.y[plan.train])[None])
    results = measure([(metric, held) for metric in metrics], tested)
    known = evaluation.error_shapes if evaluation else None
    return estimates(with_intervals(held, results, tested.values, baseline, known))


def training_scores(design: Design, training: Predictions | None) -> dict[str, np.ndarray]:
    """Each candidate's scores on `Plan.training_sample`, as `validation_curve` averages them."""
    if training is None:
        return {}
    plan, sample = design.plan, design.plan.training_sample
    sizes = np.array([len(rows) for rows in sample.values()])
    held = one_split(design.dataset, plan, plan.train[np.concatenate(list(sample.values()))], 1)
    held = replace(held, sizes=sizes)
    metrics = [
        m for m in design.metrics if m.needs == "values" or training.class_scores is not None
    ]
    # Samples of the training rows are small, and so are pooled wherever folds would be.
    whole = np.array_equal(sizes, plan.splits.train_sizes[list(sample)])
    found, results = {}, measure([(metric, held) for metric in metrics], training)
    for metric, scores in zip(metrics, results, strict=True):
        means = scores.folds.mean(axis=0) if whole and scores.defined.all() else scores.mean
        found[metric.name] = np.where(np.isnan(means), scores.mean, means)
    return found


def _nested(
    design: Design,
    predictions: Predictions,
    inner: Sequence[HeldOut],
    inner_scores: Sequence[FoldScores],
    baseline: Sequence[Scored],
) -> Nested:
    """Score the choice of each outer fold's inner splits on that fold."""
    choices = tuple(map(partial(choose, design), inner, inner_scores))
    held = design.held_out(np.array([fold.split for fold in design.plan.outer]))
    by_pair = np.repeat(choices, held.sizes)
    chosen = of_choices(predictions, np.asarray(held.pairs), by_pair, design.metrics)
    held = replace(held, pairs=slice(None))
    results = measure([(metric, held) for metric in design.metrics], chosen)
    scored = with_intervals(held, results, chosen.values, baseline)
    tables = {one.metric.name: one.table() for one in scored}
    return Nested(
        scores=estimates(scored),
        std={name: None if t.std is None else float(t.std[0]) for name, t in tables.items()},
        choices=choices,
        outer={name: table.folds[:, 0] for name, table in tables.items()},
        inner=np.array([scores.mean for scores in inner_scores]),
    )
