"""What a metric declares about itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from runner.engines.predictions import ClassScores
from runner.metrics.confusion import Counts
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import FEW_CLUSTERS, MANY_CLUSTERS, HeldOut

Measure = Callable[[HeldOut, Any], FoldScores]
FromCounts = Callable[[Counts, Any], np.ndarray]
Needs = Literal["values", "ranks", "probabilities", "decisions"]


@dataclass(frozen=True, eq=False)
class Response(ClassScores):
    """One candidate's class scores, with the classes that it predicts."""

    y_pred: np.ndarray

    @property
    def scores(self) -> np.ndarray:
        """Probabilities, or else decision values."""
        return self.votes if self.total is None else self.votes / self.total[:, None]

    def take(self, pairs: slice | np.ndarray) -> "Response":
        total = None if self.total is None else self.total[pairs]
        return Response(self.votes[pairs], total, self.y_pred[pairs])


@dataclass(frozen=True)
class Metric:
    """A way to score predictions. Errors are positive numbers.

    Attributes
    ----------
    measure
        Takes the held-out rows and either all candidates' predictions, as (pairs, candidates), or
        one candidate's `Response`, as `needs` says.
    low, high
        The range of the score.
    needs
        What a model must give: "values" (predictions), "ranks" (probabilities or decision values),
        "probabilities", or "decisions" (decision values themselves, as for the hinge loss).
    proportion
        Whether it counts successes among trials.
    of_positive
        Whether it changes with `Dataset.positive`.
    from_loss
        `measure` from each row's expected loss, as leave-p-out in closed form gives it.
    from_counts
        The scores of many confusion matrices at once, given the positive class, for tuning a
        threshold.
    scorer
        The function or scorer that is called for each score; None for a built-in metric.
    """

    name: str
    measure: Measure = field(compare=False, repr=False)
    greater_is_better: bool = True
    low: float = 0.0
    high: float = 1.0
    needs: Needs = "values"
    proportion: bool = False
    of_positive: bool = False
    from_loss: Measure | None = field(default=None, compare=False, repr=False)
    from_counts: FromCounts | None = field(default=None, compare=False, repr=False)
    scorer: Any = field(default=None, compare=False, repr=False)

    @property
    def sign(self) -> int:
        """The factor that makes a greater score a better one."""
        return 1 if self.greater_is_better else -1


def needs_class_scores(metrics: Sequence[Metric]) -> bool:
    return any(metric.needs != "values" for metric in metrics)


def most_clusters(metrics: Sequence[Metric]) -> int:
    """A scorer is called once more for each cluster, so it gets few."""
    return FEW_CLUSTERS if any(metric.scorer is not None for metric in metrics) else MANY_CLUSTERS
