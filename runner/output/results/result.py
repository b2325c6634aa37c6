"""What a job hands back: its summary at once, and its tables and model when they are asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from runner.engines.predictions import Predictions
from runner.inference.evaluation import Estimate, Evaluation
from runner.job import Job
from runner.messages import Notice
from runner.output.results import tables
from runner.output.results.summary import summarize
from runner.output.terminal import format_result
from runner.splits.plan import Splits

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from sklearn.pipeline import Pipeline


@dataclass(frozen=True, eq=False)
class Layout:
    """Which rows went where."""

    train: np.ndarray  # positions in the source, in the order in which `splits` numbers them
    test: np.ndarray  # positions in the source
    splits: Splits  # the first `summary["splits"]["scored"]` chose the winner; nested ones follow


@dataclass(frozen=True, eq=False)
class Parts:
    """How to get each large part of a Result, from a job just run or from its folder."""

    fold_scores: Callable[[], tables.FoldScores]
    evidence: Callable[[], dict[str, np.ndarray]]
    layout: Callable[[], Layout]
    predictions: Callable[[], pd.DataFrame]
    model: Callable[[], "Pipeline"]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A finished job.

    Attributes
    ----------
    summary : dict
        The content of ``result.json``.
    directory : Path or None
        The job's folder; None under ``output_dir=null``.
    """

    summary: dict[str, Any]
    _parts: Parts
    directory: Path | None = None

    @property
    def fold_scores(self) -> dict[str, np.ndarray]:
        """By metric, an array of folds by candidates; NaN where a fold cannot define it."""
        return self._parts.fold_scores()

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Every fold score, in the columns ``fold``, ``candidate``, ``metric`` and ``value``."""
        return pd.concat(tables.score_blocks(self.fold_scores), ignore_index=True)

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """A row for each candidate: parameters, scores and, up to 100 folds, each fold's score."""
        few = self.summary["splits"]["scored"] <= tables.MAX_FOLD_COLUMNS
        return tables.candidate_table(self.summary, self.fold_scores if few else {})

    @property
    def predictions(self) -> pd.DataFrame:
        """The winner's predictions for the held-out rows, then the final model's for the test rows.

        The columns are ``row`` (its position in the source), ``part`` (``validation`` or
        ``test``), ``fold``, ``actual``, ``predicted`` and, where the model gives them and there
        are at most 50 classes, ``probability_<class>`` or ``decision_<class>``.
        """
        return self._parts.predictions()

    @property
    def model(self) -> "Pipeline":
        """The winner, fitted on all training rows. It takes the source columns."""
        return self._parts.model()

    @property
    def evidence(self) -> dict[str, np.ndarray]:
        """What a paired comparison with another job needs."""
        return self._parts.evidence()

    @property
    def layout(self) -> Layout:
        """The splits in compact form."""
        return self._parts.layout()

    @property
    def test_rows(self) -> np.ndarray:
        """The test rows' positions in the source."""
        return self.layout.test

    def splits(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each validation split's training and held-out rows, as positions in the source."""
        rows, splits, about = self.layout.train, self.layout.splits, self.summary["splits"]
        if about["leave_p"] is None:
            for split in range(about["scored"]):
                yield rows[splits.train(split)], rows[splits.held_out(split)]
        else:
            for chosen in combinations(range(len(rows)), about["leave_p"]):
                yield np.delete(rows, chosen), rows[list(chosen)]

    @cached_property
    def figures(self) -> dict[str, "Figure"]:
        """The report's plots, by name."""
        from runner.output.report.plots import figures

        return figures(self)

    def _repr_html_(self) -> str:
        from runner.output.report.page import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        return format_result(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled with its parts built, and without the job that they were built from."""
        parts = {name: partial(_itself, build()) for name, build in vars(self._parts).items()}
        return Result, (self.summary, Parts(**parts), self.directory)


def _itself(part: Any) -> Any:
    return part


def make_result(
    job: Job,
    predictions: Predictions,
    evaluation: Evaluation,
    fit: Callable[[], "Pipeline"],
    tested: Predictions | None = None,
    test_scores: dict[str, Estimate] | None = None,
) -> Result:
    rows, plan = job.dataset.source_rows, job.plan
    parts = Parts(
        fold_scores=lambda: {name: scores.folds for name, scores in evaluation.scores.items()},
        evidence=lambda: evaluation.evidence,
        layout=cache(lambda: Layout(rows[plan.train], rows[plan.test], plan.splits)),
        predictions=cache(
            partial(tables.prediction_table, job, predictions, evaluation.best, tested)
        ),
        model=cache(fit),
    )
    summary = summarize(job, predictions.engine, evaluation, test_scores)
    return with_notices(Result(summary, parts), *predictions.notices, *evaluation.notices)


def with_notices(result: Result, *notices: Notice) -> Result:
    added = [vars(notice).copy() for notice in notices]
    return replace(result, summary=result.summary | {"notices": result.summary["notices"] + added})
