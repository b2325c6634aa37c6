"""How good two-class scores are as probabilities, and for finding a rare class."""

from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from scipy.optimize import brentq
from scipy.special import expit, logit
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, precision_recall_curve

from runner.output.report.drawing import BLUE, GREY, ORANGE, Key
from runner.output.report.errors import Mistakes

RARE = 0.3  # of the rows; below it a ROC curve hides how many alarms are false
MOST_BINS = 10
ROWS_TO_A_BIN = 20
_CURVE_POINTS = 200


@dataclass(frozen=True, eq=False)
class Calibration:
    """The curve, and a logistic regression of the outcome on the predicted log odds.

    Attributes
    ----------
    slope
        1 at best. None if the classes do not overlap, which makes it infinite.
    intercept
        With the slope held at 1, so 0 where the probabilities are right on average.
    certain, certain_and_wrong
        The predictions of exactly 0 or 1. They have no log odds, and count only in the curve.
    """

    predicted: np.ndarray
    observed: np.ndarray
    slope: float | None
    intercept: float | None
    certain: int
    certain_and_wrong: int


def _scores(mistakes: Mistakes) -> tuple[np.ndarray, np.ndarray] | None:
    """Which rows are positive, and their scores; None unless both classes are among them."""
    if mistakes.positive not in mistakes.rocs:
        return None
    rows = mistakes.ranked_rows
    return mistakes.actual[rows] == mistakes.positive, mistakes.confidence[rows, mistakes.positive]


def calibration_of(mistakes: Mistakes) -> Calibration | None:
    if not mistakes.probabilities or (found := _scores(mistakes)) is None:
        return None
    positive, chances = found[0], found[1].clip(0, 1)
    bins = int(np.clip(len(chances) // ROWS_TO_A_BIN, 3, MOST_BINS))
    # Quantiles would put most of a few coarse values, such as votes, into one bin.
    coarse = len(np.unique(chances)) <= MOST_BINS + 1
    observed, predicted = calibration_curve(
        positive,
        chances,
        n_bins=2 * MOST_BINS if coarse else bins,
        strategy="uniform" if coarse else "quantile",
    )
    open_ = (chances > 0) & (chances < 1)
    wrong = chances[~open_] != positive[~open_]
    line = _line(positive[open_], logit(chances[open_]))
    return Calibration(predicted, observed, *line, len(wrong), int(wrong.sum()))


def _line(positive: np.ndarray, odds: np.ndarray) -> tuple[float | None, float | None]:
    if positive.all() or not positive.any():
        return None, None
    reach = np.abs(odds).max() + np.log(len(odds)) + 1
    intercept = brentq(lambda shift: expit(odds + shift).mean() - positive.mean(), -reach, reach)
    ones, zeros = odds[positive], odds[~positive]
    if ones.min() >= zeros.max() or zeros.min() >= ones.max():
        return None, intercept
    fitted = LogisticRegression(C=np.inf, tol=1e-8).fit(odds[:, None], positive)
    return float(fitted.coef_[0, 0]), intercept


def calibration(ax: Axes, found: Calibration) -> list[Key]:
    top = min(1, 1.1 * max(found.predicted.max(), found.observed.max()))
    ax.plot([0, top], [0, top], color=GREY, linestyle="--", linewidth=1)
    ax.plot(found.predicted, found.observed, color=BLUE, marker="o", ms=3.5)
    ax.set(xlabel="predicted probability", ylabel="share that is positive")
    slope, intercept = (
        "undefined" if value is None else f"{value:z.2f}"
        for value in (found.slope, found.intercept)
    )
    line = f"slope {slope}, intercept {intercept}"
    if found.certain:
        line += f", without {found.certain:,} at 0 or 1 ({found.certain_and_wrong:,} wrong)"
    return [Key(line, BLUE), Key("perfect", GREY, "dashes")]


def is_rare(mistakes: Mistakes) -> bool:
    return (found := _scores(mistakes)) is not None and found[0].mean() < RARE


def precision_recall(ax: Axes, mistakes: Mistakes) -> list[Key]:
    found = _scores(mistakes)
    assert found is not None
    precision, recall, _ = precision_recall_curve(*found)
    kept = np.unique(np.searchsorted(-recall, np.linspace(-1, 0, _CURVE_POINTS), "right") - 1)
    ax.plot(recall[kept], precision[kept], color=BLUE, drawstyle="steps-post")
    ax.plot([0, 1], [found[0].mean()] * 2, color=GREY, linestyle="--", linewidth=1)
    ax.set(xlabel="recall", ylabel="precision", ylim=(-0.05, 1.05))
    keys = [Key(f"average precision {average_precision_score(*found):.3f}", BLUE)]
    own = mistakes.by_class.iloc[mistakes.positive]
    if own["precision"] >= 0:
        ax.plot(own["recall"], own["precision"], "o", color=ORANGE, markeredgecolor="white", ms=8)
        keys.append(Key("as predicted", ORANGE, "dot"))
    return [*keys, Key("chance", GREY, "dashes")]
