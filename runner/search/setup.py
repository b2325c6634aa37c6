"""A scikit-learn search as the core's objects, if an engine can give its very answers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.multiclass import check_classification_targets
from threadpoolctl import threadpool_info

from runner.data.dataset import Dataset
from runner.data.given import of_arrays
from runner.engines import dispatch, refit
from runner.learners.estimators import Params, check_values
from runner.learners.grid import Grid
from runner.learners.learner import Learner
from runner.learners.pipelines import equivalents
from runner.learners.preprocess import Preprocessing
from runner.learners.suitability import check_folds
from runner.splits.given import pack
from runner.splits.holdout import Division
from runner.splits.plan import Plan, Splits
from runner.splits.rows import Rows

ENGINES = tuple(engine for engine in dispatch.ENGINES if engine.AGREES_WITH_ESTIMATOR)


@dataclass(frozen=True, eq=False)
class Search:
    X: Any
    y: Any
    candidates: list[Params]
    dataset: Dataset
    plan: Plan
    learner: Learner
    unsorted: dict[int, Division]  # the splits whose rows the splitter gave in another order
    scoring: Any
    n_jobs: int | None

    def division(self, split: int) -> Division:
        """As the splitter gave it."""
        splits = self.plan.splits
        return self.unsorted.get(split) or (splits.train(split), splits.held_out(split))

    def assignments(self, class_scores: bool) -> list[dispatch.Assignment]:
        return dispatch.assign(
            self.dataset, self.plan, Grid((self.learner,)), class_scores, ENGINES
        )

    @cached_property
    def threads(self) -> int:
        """What the estimator itself would use: fewer inside another search's worker."""
        pools = (pool for pool in threadpool_info() if pool["user_api"] == "openmp")
        return min((pool["num_threads"] for pool in pools), default=1)

    @cached_property
    def engine(self) -> str:
        return ", ".join(dict.fromkeys(part.engine.NAME for part in self.assignments(False)))


def set_up(
    search: Any, candidates: list[Params], X: Any, y: Any, divisions: Iterable[Division]
) -> Search | None:
    """None unless engines serve every candidate, and no fit could fail or see fewer classes."""
    if (dataset := _dataset(X, y, is_classifier(search.estimator))) is None:
        return None
    as_given = Preprocessing("none", "given")
    learner = Learner("", search.estimator, tuple(candidates), as_given, ties="estimator")
    if sum(len(numbers) for numbers, _ in equivalents(learner, dataset)) < len(learner):
        return None
    unsorted: dict[int, Division] = {}
    splits = pack(_noting_order(divisions, unsorted), Rows.of(dataset, False))
    rows, main = np.arange(len(dataset)), range(len(splits))
    sample = {split: splits.train(split) for split in main if search.return_train_score}
    plan = Plan(rows, rows[:0], splits, main, sample=sample)
    found = Search(
        X, y, candidates, dataset, plan, learner, unsorted, search.scoring, search.n_jobs
    )
    engines = {part.engine for part in found.assignments(False)}
    # Engines take rows in their own order. In kNN that only moves ties, which the estimator gets.
    if refit in engines or (unsorted and engines != {dispatch.knn}):
        return None
    for number in range(len(learner)):
        check_values(learner.bare(number))
    check_folds(learner, dataset, plan)
    return found if dataset.classes is None or _trains_on_every_class(dataset, splits) else None


def _trains_on_every_class(dataset: Dataset, splits: Splits) -> bool:
    each = (np.bincount(dataset.y[splits.train(split)]) for split in range(len(splits)))
    return all(np.count_nonzero(counts) == dataset.y.max() + 1 for counts in each)


def _dataset(X: Any, y: Any, classify: bool) -> Dataset | None:
    """Of a dense table of finite numbers, with one target."""
    if not isinstance(X, np.ndarray | pd.DataFrame | list) or np.ndim(y) != 1:
        return None
    if isinstance(X, pd.DataFrame) and any(kind == "category" for kind in X.dtypes):
        return None  # boosters take these as categories, even if they are numbers
    numbers, y = np.asarray(X), np.asarray(y)
    if numbers.ndim != 2 or numbers.dtype.kind not in "biuf" or not np.isfinite(numbers).all():
        return None
    if not classify:
        return of_arrays(numbers, y.astype(float), None) if np.isfinite(y).all() else None
    check_classification_targets(y)
    codes, classes = pd.factorize(y, sort=True)
    return of_arrays(numbers, codes, np.asarray(classes))


def _noting_order(
    divisions: Iterable[Division], unsorted: dict[int, Division]
) -> Iterator[Division]:
    for split, division in enumerate(divisions):
        train, held_out = map(np.asarray, division)
        if not (len(train) and len(held_out)):
            raise ValueError("an empty split")
        if any((np.diff(side) < 0).any() for side in (train, held_out)):
            unsorted[split] = train, held_out
        yield train, held_out
