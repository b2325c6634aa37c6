"""The text at the top of a run's page, in Markdown: the verdict, and the winner's folds."""

import math
import re
from collections.abc import Sequence

from runner.output.results import glossary, text, verdict, words
from runner.output.results.schema import Summary

_MAX_FOLDS = 30


def description(summary: Summary, winners_folds: Sequence[float]) -> str:
    parts = [
        f"**{_literal(verdict.headline(summary))}** {_literal(verdict.explanation(summary))}",
        _literal(_folds(summary, winners_folds)),
        _models(summary) if summary.has_several_models else "",
        "`cv/` and `folds/` hold the winner's scores. Keys that start with `by_` are curves, of "
        "which this page shows only the last point.",
    ]
    return "\n\n".join(filter(None, parts))


def _folds(summary: Summary, scores: Sequence[float]) -> str:
    spec = words.precision(summary)
    setting = words.candidate(summary, summary.best_index)
    winner = f"The winner ({setting})" if setting else "The model"
    mean = text.number(summary.cv.mean, spec) or "no defined"
    sentence = (
        f"{winner} has {mean} {glossary.metric_name(summary)} in {summary.splits.description}."
    )
    shown = [format(score, spec) if math.isfinite(score) else "undefined" for score in scores]
    return f"{sentence} By fold: {text.some(shown, _MAX_FOLDS)}." if shown else sentence


def _models(summary: Summary) -> str:
    """Each model's best, the winner first, with its paired difference from the winner."""
    spec, name = words.precision(summary), summary.metric.name
    rows = [["Model", "Best setting", glossary.metric_name(summary), "Difference", "95% interval"]]
    for model in sorted(summary.models, key=lambda model: model.best != summary.best_index):
        if model.best is None:
            continue
        best, difference = summary.candidates[model.best], model.difference
        behind = [text.number(difference.value if difference else None, f"+{spec}")]
        behind += [text.interval(difference, spec)]
        score = text.number(best.scores[name].mean, spec)
        behind = ["winner", ""] if model.best == summary.best_index else behind
        rows.append([words.label(model.name), words.setting(best.params), score, *behind])
    head, *body = (f"| {' | '.join(map(_literal, row))} |" for row in rows)
    return "\n".join([head, "| --- " * len(rows[0]) + "|", *body])


def _literal(plain: str) -> str:
    """Text in which Markdown finds no mark-up, no HTML and no link."""
    return re.sub(
        r"[\\`*\[\]<>|~&@]|:(?=//)|(?<=www)\.|(?<![^\W_])_|_(?![^\W_])",
        lambda mark: f"&#{ord(mark[0])};",
        text.harmless(plain),
    )
