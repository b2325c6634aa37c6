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
from runner.output.report.errors import Classified

RARE = 0.3  # of the rows; below it a ROC curve hides how many alarms are false
MOST_BINS = 10
ROWS_TO_A_BIN = 20
_CURVE_POINTS = 200


@dataclass(frozen=True, eq=False)
class Calibration:
    """The curve, and a logistic regression of the outcome on the predicted log odds.

    Attributes
    ----------
    shares
        Of the rows, for each point of the curve.
    slope
        1 at best. None if the classes do not overlap, which makes it infinite.
    intercept
        With the slope held at 1, so 0 where the probabilities are right on average.
    """

    predicted: np.ndarray
    observed: np.ndarray
    shares: np.ndarray
    slope: float | None
    intercept: float


def _scores(classified: Classified) -> tuple[np.ndarray, np.ndarray] | None:
    """Which rows are positive, and their scores; None unless both classes are among them."""
    if classified.positive not in classified.rocs:
        return None
    rows = classified.ranked_rows
    return classified.actual[rows] == classified.positive, classified.class_scores[
        rows, classified.positive
    ]


def calibration_of(classified: Classified) -> Calibration | None:
    if not classified.probabilities or (found := _scores(classified)) is None:
        return None
    positive, chances = found[0], found[1].clip(0, 1)
    predicted, codes, counts = np.unique(chances, return_inverse=True, return_counts=True)
    if len(predicted) <= MOST_BINS + 1:  # as from a few votes: quantiles would merge most of them
        observed = np.bincount(codes, positive) / counts
    else:
        bins = int(np.clip(len(chances) // ROWS_TO_A_BIN, 3, MOST_BINS))
        observed, predicted = calibration_curve(positive, chances, n_bins=bins, strategy="quantile")
        counts = np.ones(len(observed), int)
    line = _line(positive, _log_odds(chances))
    return Calibration(predicted, observed, counts / counts.sum(), *line)


def _log_odds(chances: np.ndarray) -> np.ndarray:
    """Exactly 0 or 1 becomes half a row from it, unless another probability is nearer still."""
    inside = chances[(chances > 0) & (chances < 1)]
    margin = 0.5 / len(chances)
    return logit(chances.clip(inside.min(initial=margin), inside.max(initial=1 - margin)))


def _line(positive: np.ndarray, odds: np.ndarray) -> tuple[float | None, float]:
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
    ax.plot(found.predicted, found.observed, color=BLUE, linewidth=1)
    ax.scatter(found.predicted, found.observed, 4 + 160 * found.shares, BLUE, linewidths=0)
    ax.set(xlabel="predicted probability", ylabel="share that is positive")
    slope = "undefined" if found.slope is None else f"{found.slope:z.2f}"
    return [
        Key(f"slope {slope}, intercept {found.intercept:z.2f}", BLUE),
        Key("rows, by area", BLUE, "dot"),
        Key("perfect", GREY, "dashes"),
    ]


def is_rare(classified: Classified) -> bool:
    return (found := _scores(classified)) is not None and found[0].mean() < RARE


def precision_recall(ax: Axes, classified: Classified) -> list[Key]:
    found = _scores(classified)
    assert found is not None
    precision, recall, _ = precision_recall_curve(*found)
    kept = np.unique(np.searchsorted(-recall, np.linspace(-1, 0, _CURVE_POINTS), "right") - 1)
    ax.plot(recall[kept], precision[kept], color=BLUE, drawstyle="steps-post")
    ax.plot([0, 1], [found[0].mean()] * 2, color=GREY, linestyle="--", linewidth=1)
    ax.set(xlabel="recall", ylabel="precision", ylim=(-0.05, 1.05))
    keys = [Key(f"average precision {average_precision_score(*found):.3f}", BLUE)]
    own = classified.by_class.iloc[classified.positive]
    if own["precision"] >= 0:
        ax.plot(own["recall"], own["precision"], "o", color=ORANGE, markeredgecolor="white", ms=8)
        keys.append(Key("as predicted", ORANGE, "dot"))
    return [*keys, Key("chance", GREY, "dashes")]
