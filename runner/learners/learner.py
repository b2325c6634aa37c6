"""The learner: what the core knows of a model."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from sklearn.base import clone
from sklearn.preprocessing import StandardScaler

from runner.data.dataset import Dataset
from runner.learners.estimators import Params, leaf, readable, seeded, with_params
from runner.learners.inner import INNER_FOLDS
from runner.learners.labels import EncodedLabelsClassifier
from runner.learners.preprocess import Preprocessing
from runner.learners.tie_rules import has_float32, with_tie_rule
from runner.learners.traits import (
    ScoredByDecisions,
    has_positive_class,
    has_probabilities,
    needs_scaled_target,
    traits_of,
    with_library_defaults,
)

Ties = Literal["share", "random", "first", "estimator"]


@dataclass(frozen=True, eq=False)
class Learner:
    """An estimator with its grid and its preprocessing.

    Attributes
    ----------
    estimator
        Unfitted, with the fixed parameters. It is never changed.
    grid
        Each candidate's parameters.
    fixed
        Those of the estimator's parameters that the user set, for the record.
    simpler
        For some parameters, whether a "lower" or a "higher" value makes the model simpler.
    seed
        For every part that has no `random_state` of its own.
    ties
        Neighbours that are equally far away "share" the vote, or the "first" in the file or in a
        "random" order wins. Under "estimator" that is left to scikit-learn.
    calibrates
        A candidate without probabilities gets them by calibration.
    gives_decisions
        A candidate's class scores are its decision values, even if it has probabilities.
    sampled
        The grid is drawn from a larger one, or from distributions.
    scales_target
        A candidate whose parameters are in the target's unit gets a standardised target.
    positive
        The positive label, if a threshold or scorer inside a candidate has to be told of it.
    gets_float32
        The table is handed over as it was given, and holds such numbers.
    """

    name: str
    estimator: Any
    grid: tuple[Params, ...] = ({},)
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    fixed: Params = field(default_factory=dict)
    simpler: Mapping[str, str] = field(default_factory=dict)
    seed: int = 0
    ties: Ties = "share"
    calibrates: bool = False
    gives_decisions: bool = False
    sampled: bool = False
    scales_target: bool = False
    positive: Any = None
    gets_float32: bool = False

    def __len__(self) -> int:
        return len(self.grid)

    @property
    def as_given(self) -> bool:
        return self.preprocessing.form == "given"

    def suited_to(self, dataset: Dataset) -> "Learner":
        """With the preprocessing, the target and the labels that its estimator needs."""
        preprocessing = self.preprocessing.suited_to(traits_of(self.bare_examples), dataset)
        positive = None
        if dataset.classes is not None and dataset.positive is not None:
            as_assumed = dataset.classes.tolist() == [0, 1] and dataset.positive == 1
            positive = None if as_assumed else dataset.classes.tolist()[dataset.positive]
        float32 = preprocessing.form == "given" and has_float32(dataset.given)
        return replace(
            self,
            preprocessing=preprocessing,
            positive=positive,
            scales_target=preprocessing.form == "matrix",
            gets_float32=float32,
        )

    def only(self, numbers: Iterable[int]) -> "Learner":
        """With these of its candidates."""
        return replace(self, grid=tuple(self.grid[number] for number in numbers))

    def bare(self, number: int) -> Any:
        """A new, unfitted estimator with the candidate's parameters."""
        estimator = with_params(clone(self.estimator), clone(self.grid[number], safe=False))
        return with_library_defaults(seeded(estimator, self.seed))

    def candidate(self, number: int) -> Any:
        """The same, inside whatever adapts it to the job. This is what gets fitted."""
        estimator = self.bare(number)
        if self.ties != "estimator":  # under "random", the rows are fitted in that order
            estimator = with_tie_rule(
                estimator, "share" if self.ties == "share" else "first", self.gets_float32
            )
        if self.positive is not None and has_positive_class(estimator):
            estimator = EncodedLabelsClassifier(estimator, self.positive)
        if self.gives_decisions and has_probabilities(estimator):
            return ScoredByDecisions([("model", estimator)])
        if self.calibrates and not has_probabilities(estimator):
            from sklearn.calibration import CalibratedClassifierCV

            return CalibratedClassifierCV(estimator, cv=INNER_FOLDS, ensemble=False)
        if self.scales_target and needs_scaled_target(estimator):
            from sklearn.compose import TransformedTargetRegressor

            return TransformedTargetRegressor(
                estimator, transformer=StandardScaler(), check_inverse=False
            )
        return estimator

    def grouped(self, by: Callable[[str, Any], bool]) -> list[list[int]]:
        """The candidates' numbers, in lists that agree on each parameter for which `by` holds."""
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for number, params in enumerate(self.grid):
            alike = ((key, _identity(value)) for key, value in params.items() if by(key, value))
            groups[frozenset(alike)].append(number)
        return list(groups.values())

    @cached_property
    def variants(self) -> list[list[int]]:
        """Candidates that differ only in numbers, and so take and give the same things."""
        return self.grouped(lambda _, value: isinstance(value, bool) or not isinstance(value, Real))

    @cached_property
    def bare_examples(self) -> list[Any]:
        """An estimator of each variant, to look at and not to fit."""
        return [self.bare(numbers[0]) for numbers in self.variants]

    @cached_property
    def examples(self) -> list[Any]:
        """The same, as candidates."""
        return [self.candidate(numbers[0]) for numbers in self.variants]

    @cached_property
    def settings(self) -> list[Params]:
        """All of each candidate's own parameters, the fixed ones included, without building it."""
        fixed = self.estimator.get_params(deep=False)
        return [fixed | params for params in self.grid]

    @cached_property
    def neighbours(self) -> np.ndarray:
        """For each candidate, the most neighbours that a part of it asks for; 0 if none does."""

        def counts(params: Params) -> Params:
            return {key: k for key, k in params.items() if leaf(key) == "n_neighbors"}

        fixed = counts(self.estimator.get_params())
        each = ((fixed | counts(params)).values() for params in self.grid)
        return np.array([max((k for k in ks if isinstance(k, Integral)), default=0) for ks in each])

    def label(self, number: int) -> str:
        settings = ", ".join(f"{key}={to}" for key, to in readable(self.grid[number]).items())
        return f"{self.name} ({settings})" if settings else self.name


def _identity(value: Any) -> Hashable:
    return repr(value) if isinstance(value, str | Real) else id(value)
