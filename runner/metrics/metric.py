"""What a metric declares about itself."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from runner.engines.predictions import ClassScores
from runner.metrics.confusion import Counts
from runner.metrics.fold_scores import FoldScores
from runner.metrics.held_out import HeldOut

Measure = Callable[[HeldOut, Any], FoldScores]
FromCounts = Callable[[Counts, Any], np.ndarray]
Needs = Literal["values", "ranks", "probabilities", "decisions"]


@dataclass(frozen=True, eq=False)
class Response(ClassScores):
    """One candidate's class scores, with the classes that it predicts."""

    y_pred: np.ndarray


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
