"""From held-out predictions to scores, the choice, and how far both can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from runner.data.dataset import Dataset
from runner.engines.predictions import Predictions
from runner.inference.baseline import prior, priors_by_split, score_baseline
from runner.inference.compare import difference_from, differences_from, evidence_of, level_with
from runner.inference.evaluation import Estimate, Evaluation, MetricScores, ModelBest, Nested
from runner.inference.intervals import Uncertainty, fold_variance, interval, uncertainty
from runner.inference.selection import (
    BootstrapSelection,
    SelectionRule,
    bootstrap_selection,
    edge_notices,
    make_rule,
)
from runner.learners.grid import Grid
from runner.messages import InputError, Notice
from runner.metrics.held_out import (
    FEW_CLUSTERS,
    MANY_CLUSTERS,
    FoldScores,
    HeldOut,
    held_out_by,
    one_split,
)
from runner.metrics.measure import measure, of_choices
from runner.metrics.metric import Metric
from runner.splits.plan import Plan


@dataclass(frozen=True, eq=False)
class _Scored:
    """One metric on some held-out rows, with its intervals."""

    metric: Metric
    result: FoldScores
    sure: Uncertainty
    baseline: float

    def estimate(self, candidate: int = 0, value: float | None = None) -> Estimate:
        """A candidate's score, or another value that is as uncertain."""
        values = self.result.mean if value is None else np.full_like(self.result.mean, value)
        ends = interval(self.metric, values, self.sure, self.baseline)
        value, low, high = (float(array[candidate]) for array in (values, *ends))
        return Estimate(value, low, high, self.sure.method)

    def table(self) -> MetricScores:
        result = self.result
        folds, count, std = result.folds, len(result.folds), None
        if not count:
            folds = np.broadcast_to(np.nan, (len(result.defined), len(result.mean)))
        elif result.pooled:
            folds = np.full((len(result.defined), len(result.mean)), np.nan)
            folds[result.defined] = result.folds
        elif count > 1:
            std = np.sqrt(fold_variance(folds) * (count - 1) / count)  # as GridSearchCV's
        low, high = interval(self.metric, result.mean, self.sure, self.baseline)
        return MetricScores(folds, result.mean, std, low, high, result.pooled, self.sure.method)


def check_defined(dataset: Dataset, plan: Plan, metrics: Sequence[Metric]) -> None:
    """Refuse, before any fit, a metric that the held-out rows themselves cannot define."""
    doubtful = [metric for metric in metrics if metric.needs != "values" or metric.name == "r2"]
    if doubtful:
        held = held_out_by(dataset, plan, plan.main, 1)
        priors = priors_by_split(dataset, plan, held)
        for metric in doubtful:
            _require_defined(metric, score_baseline(metric, held, priors))


def evaluate(
    dataset: Dataset,
    plan: Plan,
    grid: Grid,
    metrics: Sequence[Metric],
    predictions: Predictions,
    select: str,
    seed: int,
) -> Evaluation:
    """Score every candidate and choose one, from the training rows alone."""
    first, clusters = metrics[0], _most_clusters(metrics)
    held = held_out_by(dataset, plan, plan.main, clusters)
    inner = [(first, held_out_by(dataset, plan, fold.inner, clusters)) for fold in plan.outer]
    wanted = [(metric, held) for metric in metrics] + inner
    results = measure(wanted, predictions)
    for (metric, _), result in zip(wanted, results, strict=True):
        _require_defined(metric, result)

    baselines = _baselines(metrics, held, priors_by_split(dataset, plan, held))
    scored = _with_intervals(held, results[: len(metrics)], baselines)
    result = results[0]
    rule = make_rule(select, first.sign, result, grid)
    best = int(rule.choose(result.mean))

    corrected, optimism = None, 0.0
    if len(grid) > 1 and len(held.clusters) > 1:
        corrected = _corrected(scored, bootstrap_selection(rule, result, held.clusters, seed), best)
        optimism = abs(result.mean[best] - corrected[first.name].value)
    nested = None
    if plan.outer:
        inner_results = results[len(metrics) :]
        nested = _nested(select, dataset, plan, grid, predictions, inner_results, baselines)
    evidence = evidence_of(first.sign, held, result, best, optimism)
    guessing = evidence_of(first.sign, held, baselines[0].result, 0, 0.0)
    return Evaluation(
        scores={one.metric.name: one.table() for one in scored},
        best=best,
        level_with_best=level_with(best, held, result),
        by_model=_by_model(grid, rule, held, result, best, seed),
        corrected=corrected,
        baseline=_estimates(baselines),
        against_baseline=difference_from(guessing, evidence)
        if np.isfinite(guessing["score"])
        else None,
        nested=nested,
        training=_training_scores(dataset, plan, first, predictions),
        evidence=evidence,
        notices=edge_notices(grid, first.sign * result.mean) + _pooling_notices(held, scored),
    )


def score_test(
    dataset: Dataset,
    plan: Plan,
    metrics: Sequence[Metric],
    tested: Predictions,
) -> dict[str, Estimate]:
    """The final model's scores, less any that the test rows do not define (AUC of one class)."""
    held = one_split(dataset, plan, plan.test, _most_clusters(metrics))
    priors = prior(dataset, dataset.y[plan.train])[None]
    results = measure([(metric, held) for metric in metrics], tested)
    baselines = _baselines(metrics, held, priors)
    return _estimates(_with_intervals(held, results, baselines))


def _by_model(
    grid: Grid, rule: SelectionRule, held: HeldOut, result: FoldScores, best: int, seed: int
) -> tuple[ModelBest, ...]:
    if len(grid.names) == 1:
        return (ModelBest(grid.names[0], best, None),)
    chosen, statistics = [], []
    for model in range(len(grid.names)):
        own = np.flatnonzero(grid.models == model)
        own_rule, scores = rule.among(own), result.among(own)
        choice, optimism = int(own_rule.choose(scores.mean)), 0.0
        if len(own) > 1 and len(held.clusters) > 1:
            value = bootstrap_selection(own_rule, scores, held.clusters, seed).corrected(
                scores, choice
            )
            optimism = max(rule.sign * (scores.mean[choice] - value), 0)
        chosen.append(int(own[choice]))
        statistics.append(evidence_of(rule.sign, held, scores, choice, optimism))
    differences = differences_from(int(grid.models[best]), statistics)
    return tuple(map(ModelBest, grid.names, chosen, differences))


def _most_clusters(metrics: Sequence[Metric]) -> int:
    return FEW_CLUSTERS if any(metric.scorer is not None for metric in metrics) else MANY_CLUSTERS


def _require_defined(metric: Metric, result: FoldScores) -> None:
    if not np.isfinite(result.mean).all():
        raise InputError(
            f"scoring={metric.name} is not defined on the held-out rows, "
            "as happens when they lack a class or are all of one value. "
            "Hold out more rows, or use another metric."
        )


def _baselines(metrics: Sequence[Metric], held: HeldOut, priors: np.ndarray) -> list[_Scored]:
    results = ((metric, score_baseline(metric, held, priors)) for metric in metrics)
    return [
        _Scored(m, result, uncertainty(m, held, result), result.mean[0]) for m, result in results
    ]


def _with_intervals(
    held: HeldOut, results: Sequence[FoldScores], baselines: Sequence[_Scored]
) -> list[_Scored]:
    return [
        replace(baseline, result=result, sure=uncertainty(baseline.metric, held, result))
        for result, baseline in zip(results, baselines, strict=True)
    ]


def _estimates(scored: Sequence[_Scored]) -> dict[str, Estimate]:
    return {one.metric.name: one.estimate() for one in scored if np.isfinite(one.result.mean[0])}


def _corrected(
    scored: Sequence[_Scored], bootstrap: BootstrapSelection, best: int
) -> dict[str, Estimate]:
    estimates = {}
    for one in scored:
        metric, won = one.metric, one.result.mean[best]
        value = float(np.clip(bootstrap.corrected(one.result, best), metric.low, metric.high))
        if one is scored[0] and metric.sign * (value - won) > 0:
            value = won  # winning is never bad optimism
        method = f"bootstrap bias correction; {one.sure.method}"
        estimates[metric.name] = replace(one.estimate(best, value), method=method)
    return estimates


def _nested(
    select: str,
    dataset: Dataset,
    plan: Plan,
    grid: Grid,
    predictions: Predictions,
    inner: Sequence[FoldScores],
    baselines: Sequence[_Scored],
) -> Nested:
    """Choose on each outer fold's inner splits, and score that choice on the outer fold."""
    metrics = [baseline.metric for baseline in baselines]
    choices = tuple(
        int(make_rule(select, metrics[0].sign, result, grid).choose(result.mean))
        for result in inner
    )
    splits = np.array([fold.split for fold in plan.outer])
    held = held_out_by(dataset, plan, splits, _most_clusters(metrics))
    chosen = of_choices(predictions, held, choices, metrics)
    held = replace(held, pairs=slice(None))
    scored = _with_intervals(held, measure([(m, held) for m in metrics], chosen), baselines)
    tables = {one.metric.name: one.table() for one in scored}
    return Nested(
        scores=_estimates(scored),
        std={name: None if t.std is None else float(t.std[0]) for name, t in tables.items()},
        choices=choices,
        outer={name: table.folds[:, 0] for name, table in tables.items()},
        inner=np.array([result.mean for result in inner]),
    )


def _training_scores(
    dataset: Dataset, plan: Plan, metric: Metric, predictions: Predictions
) -> np.ndarray | None:
    if predictions.training is None:
        return None
    sample = plan.training_sample.values()
    held = one_split(dataset, plan, plan.train[np.concatenate(list(sample))], 1)
    held = replace(held, sizes=np.array([len(rows) for rows in sample]))
    scores = measure([(metric, held)], predictions.training)[0].mean
    return scores if np.isfinite(scores).all() else None


def _pooling_notices(held: HeldOut, scored: Sequence[_Scored]) -> tuple[Notice, ...]:
    """Folds of one row are pooled as a matter of course; for larger ones, say why."""
    pooled = [one for one in scored if one.result.pooled]
    if not pooled or held.sizes.max() == 1:
        return ()
    lacking = np.count_nonzero(~pooled[0].result.defined)
    cause = "lack a class" if held.n_classes else "have too few different values"
    message = (
        f"{lacking:,} of {len(held.sizes):,} folds {cause}, so scores are pooled over all "
        f"held-out rows for {', '.join(one.metric.name for one in pooled)}."
    )
    return (Notice("pooled", message),)
