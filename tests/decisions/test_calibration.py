"""The calibration and precision-recall curves."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.calibration import calibration_curve
from sklearn.metrics import average_precision_score

from runner.output.report.errors import Classified
from runner.output.report.probabilities import calibration_of
from tests.decisions.support import TARGET, cohort
from tests.support import quick


def calibration(positive, chances):
    codes, both = np.array(positive, int), np.column_stack([np.subtract(1, chances), chances])
    return calibration_of(Classified(["no", "yes"], 1, codes, codes, both, probabilities=True))


def test_slope_and_intercept_undo_a_known_distortion():
    random = np.random.default_rng(0)
    odds = random.normal(-1, 1.5, 40_000)
    positive = random.random(len(odds)) < expit(odds)
    assert calibration(positive, expit(2 * odds)).slope == pytest.approx(0.5, abs=0.02)
    shifted = calibration(positive, expit(odds + 1))
    assert (shifted.slope, shifted.intercept) == pytest.approx((1, -1), abs=0.04)


def test_certain_predictions_count_against_the_slope_when_they_are_wrong():
    positive = np.repeat([0, 1, 1, 0], [80, 20, 80, 20])
    found = calibration(positive, np.repeat([0.0, 1.0], 100))
    assert found.slope == pytest.approx(logit(0.8) / logit(1 - 0.5 / 200), abs=1e-4)
    assert (found.observed.tolist(), found.shares.tolist()) == ([0.2, 0.8], [0.5, 0.5])
    assert calibration([0, 0, 1, 1], [0, 0.2, 0.8, 1]).slope is None


@pytest.mark.parametrize("settings", ["", "split.test=0", "split.test=0 engine=refit"])
def test_the_curves_are_scikit_learns_without_a_metric_that_asks_for_probabilities(settings):
    result = quick(TARGET, "model=logistic", *settings.split(), data=cohort(1500))
    rows = result.predictions.tail(result.info.rows.test or 1500)
    found = rows["actual"] == "yes", rows["probability_yes"]
    observed, predicted = calibration_curve(*found, n_bins=10, strategy="quantile")
    drawn = result.figures["calibration"].axes[0].lines[1].get_xydata()
    assert drawn == pytest.approx(np.column_stack([predicted, observed]))
    legend = result.figures["precision_recall"].legends[0].get_texts()[0].get_text()
    assert legend == f"average precision {average_precision_score(*found):.3f}"


def test_each_curve_is_drawn_only_where_it_applies():
    ranked = quick(TARGET, "model=svm", "cv=holdout", data=cohort()).figures
    assert "calibration" not in ranked and "precision_recall" in ranked
    common = quick("dataset=breast_cancer", "k_grid=9").figures
    assert "calibration" in common and "precision_recall" not in common
    assert "calibration" not in quick("dataset=iris", "k_grid=9").figures
