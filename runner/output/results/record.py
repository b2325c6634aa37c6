"""A job's record: its summary at once, and its tables and model when they are asked for."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import cloudpickle
import numpy as np
import pandas as pd

from runner.core import Findings
from runner.diagnostics.wanted import Diagnosis
from runner.job import Job
from runner.messages import Notice
from runner.output.results import schema, tables
from runner.output.results.summary import summarize
from runner.splits.plan import Splits

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline


@dataclass(frozen=True, eq=False)
class RowSplits:
    """Which rows went where."""

    train: np.ndarray  # positions in the source, in the order in which `splits` numbers them
    test: np.ndarray  # positions in the source
    splits: Splits  # the first `info.splits.scored` chose the winner; nested ones follow

    @classmethod
    def of(cls, job: Job) -> Self:
        rows, plan = job.dataset.source_rows, job.plan
        return cls(rows[plan.train], rows[plan.test], plan.splits)

    def pairs(self, about: schema.SplitsInfo) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each validation split's training and held-out rows, as positions in the source."""
        rows, splits = self.train, self.splits
        if about.leave_p is None:
            for split in range(about.scored):
                yield rows[splits.train(split)], rows[splits.held_out(split)]
        else:
            for chosen in combinations(range(len(rows)), about.leave_p):
                yield np.delete(rows, chosen), rows[list(chosen)]


@dataclass(frozen=True, eq=False)
class Parts:
    """How to get each large part of a JobRecord, from a job just run or from its folder."""

    fold_scores: Callable[[], tables.FoldScores]
    evidence: Callable[[], dict[str, np.ndarray]]
    row_splits: Callable[[], RowSplits]
    predictions: Callable[[], pd.DataFrame]
    model: Callable[[], "Pipeline"]


@dataclass(frozen=True, eq=False, repr=False)
class JobRecord:
    """What every view of a finished job is made from."""

    info: schema.Summary
    _parts: Parts
    directory: Path | None = None
    read_back: bool = False  # from a folder, and not computed now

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
        few = self.info.splits.scored <= tables.MAX_FOLD_COLUMNS
        return tables.candidate_table(self.info, self.fold_scores if few else {})

    @property
    def predictions(self) -> pd.DataFrame:
        """The winner's predictions for the held-out rows, then the final model's for the test rows.

        The columns are ``row`` (its position in the source), ``part`` (``validation`` or
        ``test``), ``fold``, ``actual``, ``predicted`` and, where the model gives them and there
        are at most 50 classes, ``probability_<class>`` or ``decision_<class>``. The source's
        id, group and time columns follow.
        """
        return self._parts.predictions()

    @property
    def model(self) -> "Pipeline":
        """The winner, fitted on the rows that ``final`` names. It takes the source columns."""
        return self._parts.model()

    @property
    def evidence(self) -> dict[str, np.ndarray]:
        """What a paired comparison with another job needs."""
        return self._parts.evidence()

    @property
    def row_splits(self) -> RowSplits:
        """The splits in compact form."""
        return self._parts.row_splits()

    @property
    def test_rows(self) -> np.ndarray:
        """The test rows' positions in the source."""
        return self.row_splits.test

    def splits(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each validation split's training and held-out rows, as positions in the source."""
        return self.row_splits.pairs(self.info.splits)

    def with_notices(self, *notices: Notice) -> Self:
        added = [*self.info.notices, *map(schema.Notice.of, notices)]
        return replace(self, info=self.info.replace(notices=added))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled with its parts built, and without the job that they were built from."""
        built = {name: partial(_itself, build()) for name, build in vars(self._parts).items()}
        record = type(self), self.info, built, self.directory, self.read_back
        # A loaded model's functions have no importable name, so plain pickle cannot store them.
        return _unpickled, (cloudpickle.dumps(record),)


def _itself(part: Any) -> Any:
    return part


def _unpickled(pickled: bytes) -> JobRecord:
    kind, info, built, *rest = cloudpickle.loads(pickled)
    return kind(info, Parts(**built), *rest)


def make_record(job: Job, findings: Findings, diagnosis: Diagnosis) -> JobRecord:
    predictions, evaluation = findings.predictions, findings.evaluation
    parts = Parts(
        fold_scores=lambda: {name: scores.folds for name, scores in evaluation.scores.items()},
        evidence=lambda: evaluation.evidence,
        row_splits=cache(partial(RowSplits.of, job)),
        predictions=cache(
            partial(tables.prediction_table, job, predictions, evaluation.best, findings.tested)
        ),
        model=findings.model,
    )
    summary = summarize(job, findings, diagnosis)
    notices = *predictions.notices, *evaluation.notices, *diagnosis.notices
    return JobRecord(summary, parts).with_notices(*notices)
