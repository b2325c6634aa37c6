"""A job's threshold, prices and final fit, in words."""

import math

from runner.output.results.glossary import metric_name
from runner.output.results.schema import Estimate, Subgroup, Summary
from runner.output.results.text import counted
from runner.output.results.words import label

_DIGITS = 3


def threshold_value(value: float) -> str:
    """With enough digits to tell it from 1."""
    nines = -math.floor(math.log10(1 - value)) - 1 if 0.9 < value < 1 else 0
    return f"{value:.{_DIGITS + nines}g}"


def rule(summary: Summary) -> str:
    """When a row is predicted as positive, and why there; empty without a threshold."""
    if (threshold := summary.threshold) is None:
        return ""
    score = "probability" if threshold.on_probability else "decision value"
    origin = "as set"
    if threshold.metric is not None:
        origin = f"tuned for {metric_name(summary, threshold.metric)} on the held-out predictions"
    positive = label(summary.dataset.positive_name)
    return f"“{positive}” from a {score} of {threshold_value(threshold.value)} upwards, {origin}"


def prices(summary: Summary) -> str:
    """Empty unless a metric is the cost."""
    if not (cost := summary.study.get("cost")):
        return ""
    fn, fp = cost.get("fn", 1), cost.get("fp", 1)
    return f"{fn:g} for a false negative and {fp:g} for a false positive"


def refit(summary: Summary) -> str:
    """Empty unless the saved model is another than the one that was tested."""
    if summary.final != "all" or not summary.rows.test:
        return ""
    return f"refitted on all {counted(summary.rows.total, 'row')} after the test set was scored"


def subgroups_by_column(summary: Summary) -> dict[str, list[Subgroup]]:
    found: dict[str, list[Subgroup]] = {}
    for subgroup in summary.subgroups or ():
        found.setdefault(subgroup.column, []).append(subgroup)
    return found


def defined_scores(subgroups: list[Subgroup], metric: str) -> list[Estimate]:
    return [each.scores[metric] for each in subgroups if metric in each.scores]
