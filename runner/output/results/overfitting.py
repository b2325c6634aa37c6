"""Whether the winner is on the side of overfitting or of underfitting."""

from dataclasses import dataclass
from math import sqrt
from typing import Literal

from runner.output.results import words
from runner.output.results.schema import Summary

_NEGLIGIBLE = 0.1  # of the baseline's error: a model with less is not called underfitted


@dataclass(frozen=True)
class Fit:
    """The winner's training score against its validation score."""

    training: float
    side: Literal["overfitting", "underfitting", "neither"] | None  # None: no interval to judge by
    reason: str


def fit(summary: Summary) -> Fit | None:
    """Which side the winner is on. A candidate's training score measures its flexibility."""
    scores, sign = summary.training or [], summary.metric.sign
    if not scores or (training := scores[summary.best_index]) is None:
        return None
    cv, edge = summary.cv.mean, summary.cv.high if sign > 0 else summary.cv.low
    if cv is None or edge is None:
        return Fit(training, None, "")
    siblings = [scores[index] for index in summary.candidates_of(summary.model)]
    gains = [sign * (score - training) for score in siblings if score is not None]
    # Both scores are uncertain, and the training score more so where it is from a sample.
    validated = summary.splits.sizes[1] if summary.splits.sizes else summary.rows.train
    margin = abs(edge - cv) * sqrt(1 + max(1, validated / (summary.training_rows or validated)))
    gap, baseline = sign * (training - cv), words.estimates(summary)["baseline"].value
    if gap > margin:
        cure = "more rows or a simpler model may help"
        if min(gains) < 0:
            cure = "simpler settings were tried too, so more rows may help most"
        return Fit(training, "overfitting", f"The gap is more than chance explains; {cure}.")
    # Under a wide interval, a model can be near the baseline and still be overfitted.
    if baseline is not None and gap <= margin / 2:
        if sign * (training - baseline) <= margin:
            reason = "It learns little from its training rows; other features or models may help."
            return Fit(training, "underfitting", reason)
        still_rising = max(gains) == 0 > min(gains) and not summary.level_with_best
        if still_rising and abs(training) > _NEGLIGIBLE * abs(baseline):
            reason = "The most flexible setting is clearly the best; a more flexible one may help."
            return Fit(training, "underfitting", reason)
    return Fit(training, "neither", "Any lead of the training score is within chance.")
