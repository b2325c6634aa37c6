"""The learning curve, the permutation test and the importances: as fields, and in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from runner.diagnostics.permutation import PermutationTest
from runner.diagnostics.wanted import Diagnosis
from runner.inference.intervals import ALPHA
from runner.output.results import text, words
from runner.output.results.glossary import metric_name
from runner.output.results.schema import Summary

_BINS = 16
_PERMUTED = {
    "rows": "permuted labels",
    "within groups": "labels permuted within groups",
    "between groups": "labels permuted between groups of like size",
}


def fields(diagnosis: Diagnosis) -> dict[str, Any]:
    """For result.json."""
    found: dict[str, Any] = {}
    if curve := diagnosis.learning_curve:
        found["learning_curve"] = [
            {"rows": rows, "training": training, "validation": score.value, "candidate": best}
            | {"low": score.low, "high": score.high}
            for rows, best, training, score in curve.points
        ]
        if gain := curve.gain:
            ends = {"low": gain.low, "high": gain.high}
            found["learning_gain"] = {"since": curve.since, "value": gain.value} | ends
    if test := diagnosis.permutation:
        found["permutation"] = _permutation(test)
    if ranked := diagnosis.importance:
        found["importance"] = [column._asdict() for column in ranked.columns]
        found["importance_basis"] = {
            key: getattr(ranked, key) for key in ("part", "rows", "repeats")
        }
    return found


def _permutation(test: PermutationTest) -> dict[str, Any]:
    defined = test.permuted[np.isfinite(test.permuted)]
    counts, edges = np.histogram(defined, _edges(defined))
    return {
        "p": test.p,
        "count": len(test.permuted),
        "score": test.score,
        "chance": np.median(defined) if len(defined) else None,
        "scheme": test.scheme,
        "edges": edges.tolist(),
        "counts": counts.tolist(),
    }


def _edges(scores: np.ndarray) -> np.ndarray:
    """No more bins than there are different scores, or some would be empty by construction."""
    return np.histogram_bin_edges(scores, np.clip(len(np.unique(scores)) // 2, 1, _BINS))


def more_rows(summary: Summary) -> tuple[str, str]:
    """Whether more rows would help, and the evidence. Both are empty without a curve."""
    if not summary.learning_curve:
        return "", ""
    gain, rows = summary.learning_gain, summary.learning_curve[-1].rows
    if gain is None or gain.value is None:
        return "The curve cannot tell whether more rows would help", "too few points have a score"
    change = words.in_full(gain, f"+{words.precision(summary)}")
    evidence = f"from {gain.since:,} to {rows:,} training rows, {metric_name(summary)} changed by"
    older = "More history" if summary.splits.forward else "More rows"
    ends = [summary.metric.sign * end for end in (gain.low, gain.high) if end is not None]
    answer = f"No clear sign that {older.lower()} would help"
    if ends and min(ends) > 0:
        answer = f"{older} would probably help"
    elif ends and max(ends) < 0:
        answer = f"{older} did harm"
    return answer, f"{evidence} {change}"


def chance(summary: Summary) -> tuple[str, str]:
    """What the permutation test says, and the evidence."""
    if (test := summary.permutation) is None:
        return "", ""
    answer = "Better than chance" if test.p <= ALPHA else "Not clearly better than chance"
    if 1 / (test.count + 1) > ALPHA:
        answer = "Too few permutations to tell"
    spec, matched = words.precision(summary), round(test.p * (test.count + 1)) - 1
    return f"{answer} (p = {_p(test.p)})", (
        f"{matched:,} of {text.counted(test.count, 'search', 'searches')} on "
        f"{_PERMUTED[test.scheme]} did as well as {text.score(test.score, spec)}; "
        f"their median was {text.score(test.chance, spec)}"
    )


def _p(p: float) -> str:
    return np.format_float_positional(p, 3 if p >= 0.01 else 2, fractional=False, trim="-")


def importance_precision(summary: Summary) -> str:
    """One format for all columns: that of the score, unless a loss is far larger."""
    first = (summary.importance or [])[0]
    larger = abs(first.value or 0) > abs(summary.cv.mean or 0)
    return text.precision(first) if larger else words.precision(summary)


def importance_caution(summary: Summary) -> str:
    """For a ranking that may be noise from top to bottom."""
    ends = [each.low for each in summary.importance or () if each.low is not None]
    return "No single column clearly matters." if ends and max(ends) <= 0 else ""


def importance_source(summary: Summary) -> str:
    basis = summary.importance_basis
    assert basis is not None
    rows = text.counted(basis.rows, f"{basis.part} row")
    return f"{rows}, {text.counted(basis.repeats, 'time')}"


def methods(summary: Summary) -> Iterator[str]:
    if points := summary.learning_curve:
        part = "whole groups" if summary.dataset.grouped_by else "random subsets"
        part = "the most recent" if summary.splits.forward else part
        yield (
            f"For a learning curve, the search was repeated on {part} of each split's training "
            f"rows, at {text.counted(len(points), 'size')} from {points[0].rows:,} to "
            f"{points[-1].rows:,} rows."
        )
    if test := summary.permutation:
        tuned = " and the threshold" if summary.threshold and summary.threshold.tuned else ""
        yield (
            f"A permutation test repeated the search on the training rows, including the "
            f"selection{tuned}, {text.counted(test.count, 'time')} with "
            f"{_PERMUTED[test.scheme]} (p = {_p(test.p)})."
        )
    if summary.importance:
        yield (
            f"The importance of a column was the mean loss in {metric_name(summary)} when it was "
            f"permuted among {importance_source(summary)}."
        )
