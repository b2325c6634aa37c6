"""From held-out predictions to scores, the choice, and how far both can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from runner.data.dataset import Dataset
from runner.engines.predictions import Predictions
from runner.inference.baseline import guess, guesses_by_split, tally_baseline
from runner.inference.compare import difference_from, evidence_of, level_with
from runner.inference.evaluation import Estimate, Evaluation, MetricScores, Nested
from runner.inference.intervals import Uncertainty, fold_variance, interval, uncertainty
from runner.inference.selection import Redraws, edge_notices, make_rule, redraw
from runner.learners.grid import Grid
from runner.messages import InputError, Notice
from runner.metrics.held_out import FEW_UNITS, MANY_UNITS, HeldOut, Tally, held_out_by, one_split
from runner.metrics.measure import measure, of_choices
from runner.metrics.names import Metric
from runner.splits.plan import Plan


@dataclass(frozen=True, eq=False)
class _Scored:
    """One metric on some held-out rows, with its intervals."""

    metric: Metric
    tally: Tally
    sure: Uncertainty
    baseline: float

    def estimate(self, candidate: int = 0, value: float | None = None) -> Estimate:
        """A candidate's score, or another value that is as uncertain."""
        values = self.tally.mean if value is None else np.full_like(self.tally.mean, value)
        ends = interval(self.metric, values, self.sure, self.baseline)
        value, low, high = (float(array[candidate]) for array in (values, *ends))
        return Estimate(value, low, high, self.sure.method)

    def table(self) -> MetricScores:
        tally = self.tally
        folds, count, std = tally.folds, len(tally.folds), None
        if not count:
            folds = np.broadcast_to(np.nan, (len(tally.defined), len(tally.mean)))
        elif tally.pooled:
            folds = np.full((len(tally.defined), len(tally.mean)), np.nan)
            folds[tally.defined] = tally.folds
        elif count > 1:
            std = np.sqrt(fold_variance(folds) * (count - 1) / count)  # as GridSearchCV's
        low, high = interval(self.metric, tally.mean, self.sure, self.baseline)
        return MetricScores(folds, tally.mean, std, low, high, tally.pooled, self.sure.method)


def check_defined(dataset: Dataset, plan: Plan, metrics: Sequence[Metric]) -> None:
    """Refuse, before any fit, a metric that the held-out rows themselves cannot define."""
    doubtful = [metric for metric in metrics if metric.needs != "values" or metric.name == "r2"]
    if doubtful:
        held = held_out_by(dataset, plan, plan.main, 1)
        guesses = guesses_by_split(dataset, plan, held)
        for metric in doubtful:
            _require_defined(metric, tally_baseline(metric, held, guesses, dataset.y[plan.train]))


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
    first, units = metrics[0], _most_units(metrics)
    held = held_out_by(dataset, plan, plan.main, units)
    inner = [(first, held_out_by(dataset, plan, fold.inner, units)) for fold in plan.outer]
    wanted = [(metric, held) for metric in metrics] + inner
    tallies = measure(wanted, predictions)
    for (metric, _), tally in zip(wanted, tallies, strict=True):
        _require_defined(metric, tally)

    baselines = _baselines(dataset, plan, metrics, held, guesses_by_split(dataset, plan, held))
    scored = _with_intervals(held, tallies[: len(metrics)], baselines)
    tally = tallies[0]
    rule = make_rule(select, first.sign, tally, grid)
    best = int(rule.choose(tally.mean))

    corrected, luck = None, 0.0
    if len(grid) > 1 and len(held.units) > 1:
        corrected = _corrected(scored, redraw(rule, tally, held.units, seed), best)
        luck = abs(tally.mean[best] - corrected[first.name].value)
    nested = None
    if plan.outer:
        inner_tallies = tallies[len(metrics) :]
        nested = _nested(select, dataset, plan, grid, predictions, inner_tallies, baselines)
    evidence = evidence_of(first.sign, held, tally, best, luck)
    guessing = evidence_of(first.sign, held, baselines[0].tally, 0, 0.0)
    return Evaluation(
        scores={one.metric.name: one.table() for one in scored},
        best=best,
        level_with_best=level_with(best, held, tally),
        corrected=corrected,
        baseline=_estimates(baselines),
        against_baseline=difference_from(guessing, evidence)
        if np.isfinite(guessing["score"])
        else None,
        nested=nested,
        training=_training_scores(dataset, plan, first, predictions),
        evidence=evidence,
        notices=edge_notices(grid, first.sign * tally.mean) + _pooling_notices(held, scored),
    )


def score_test(
    dataset: Dataset,
    plan: Plan,
    metrics: Sequence[Metric],
    tested: Predictions,
) -> dict[str, Estimate]:
    """The final model's scores, less any that the test rows do not define (AUC of one class)."""
    held = one_split(dataset, plan, plan.test, _most_units(metrics))
    guesses = np.array([guess(dataset, dataset.y[plan.train])])
    tallies = measure([(metric, held) for metric in metrics], tested)
    baselines = _baselines(dataset, plan, metrics, held, guesses)
    return _estimates(_with_intervals(held, tallies, baselines))


def _most_units(metrics: Sequence[Metric]) -> int:
    return FEW_UNITS if any(metric.slow for metric in metrics) else MANY_UNITS


def _require_defined(metric: Metric, tally: Tally) -> None:
    if not np.isfinite(tally.mean).all():
        raise InputError(
            f"scoring={metric.name} is not defined on the held-out rows, "
            "as happens when they lack a class or are all of one value. "
            "Hold out more rows, or use another metric."
        )


def _baselines(
    dataset: Dataset, plan: Plan, metrics: Sequence[Metric], held: HeldOut, guesses: np.ndarray
) -> list[_Scored]:
    y = dataset.y[plan.train]
    tallies = ((metric, tally_baseline(metric, held, guesses, y)) for metric in metrics)
    return [_Scored(m, tally, uncertainty(m, held, tally), tally.mean[0]) for m, tally in tallies]


def _with_intervals(
    held: HeldOut, tallies: Sequence[Tally], baselines: Sequence[_Scored]
) -> list[_Scored]:
    return [
        replace(baseline, tally=tally, sure=uncertainty(baseline.metric, held, tally))
        for tally, baseline in zip(tallies, baselines, strict=True)
    ]


def _estimates(scored: Sequence[_Scored]) -> dict[str, Estimate]:
    return {one.metric.name: one.estimate() for one in scored if np.isfinite(one.tally.mean[0])}


def _corrected(scored: Sequence[_Scored], redraws: Redraws, best: int) -> dict[str, Estimate]:
    estimates = {}
    for one in scored:
        metric, won = one.metric, one.tally.mean[best]
        value = float(np.clip(redraws.corrected(one.tally, best), metric.low, metric.high))
        if one is scored[0] and metric.sign * (value - won) > 0:
            value = won  # winning is never bad luck
        method = f"bootstrap bias correction; {one.sure.method}"
        estimates[metric.name] = replace(one.estimate(best, value), method=method)
    return estimates


def _nested(
    select: str,
    dataset: Dataset,
    plan: Plan,
    grid: Grid,
    predictions: Predictions,
    inner: Sequence[Tally],
    baselines: Sequence[_Scored],
) -> Nested:
    """Choose on each outer fold's inner splits, and score that choice on the outer fold."""
    metrics = [baseline.metric for baseline in baselines]
    choices = tuple(
        int(make_rule(select, metrics[0].sign, tally, grid).choose(tally.mean)) for tally in inner
    )
    splits = np.array([fold.split for fold in plan.outer])
    held = held_out_by(dataset, plan, splits, _most_units(metrics))
    chosen = of_choices(predictions, held, choices, metrics)
    held = replace(held, pairs=slice(None))
    scored = _with_intervals(held, measure([(m, held) for m in metrics], chosen), baselines)
    tables = {one.metric.name: one.table() for one in scored}
    return Nested(
        scores=_estimates(scored),
        std={name: None if t.std is None else float(t.std[0]) for name, t in tables.items()},
        choices=choices,
        outer={name: table.folds[:, 0] for name, table in tables.items()},
        inner=np.array([tally.mean for tally in inner]),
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
    pooled = [one for one in scored if one.tally.pooled]
    if not pooled or held.sizes.max() == 1:
        return ()
    lacking = np.count_nonzero(~pooled[0].tally.defined)
    cause = "lack a class" if held.n_classes else "have too few different values"
    message = (
        f"{lacking:,} of {len(held.sizes):,} folds {cause}, so scores are pooled over all "
        f"held-out rows for {', '.join(one.metric.name for one in pooled)}."
    )
    return (Notice("pooled", message),)
