import io
import re

import numpy as np
import pytest
from matplotlib.figure import Figure

from tests.report.support import ODD_LABELS, job, odd_frame, visible
from tests.support import means, quick


def test_each_task_has_its_figures():
    assert list(job().figures) == ["curve", "folds", "roc", "calibration", "splits", "confusion"]
    regression = job("dataset=diabetes").figures
    assert list(regression) == ["curve", "folds", "predicted", "residuals", "splits"]
    for figure in [*job().figures.values(), *regression.values()]:
        assert isinstance(figure, Figure)
        figure.savefig(io.BytesIO(), format="png", dpi=30)


def test_the_curve_holds_the_scores_the_training_scores_and_the_winner():
    result = job("dataset=iris", "k_grid=[9,1,5]")
    summary = result.summary
    ks = [entry["params"]["n_neighbors"] for entry in summary["candidates"]]
    order, best = np.argsort(ks), summary["best_index"]
    validation, training, winner = result.figures["curve"].axes[0].lines
    np.testing.assert_array_equal(validation.get_xydata(), np.c_[ks, means(result)][order])
    np.testing.assert_array_equal(training.get_ydata(), np.array(summary["training"])[order])
    assert winner.get_xydata().tolist() == [[ks[best], means(result)[best]]]


def test_the_spread_holds_the_winners_fold_scores():
    scores = job().fold_scores["accuracy"][:, job().summary["best_index"]]
    np.testing.assert_array_equal(job().figures["folds"].axes[0].lines[0].get_ydata(), scores)


def test_the_cloud_keeps_the_largest_residuals():
    result = job("dataset=diabetes")
    rows = result.predictions.query("part == 'test'")
    drawn = np.concatenate([line.get_ydata() for line in result.figures["residuals"].axes[0].lines])
    errors = rows["actual"] - rows["predicted"]
    assert (drawn.min(), drawn.max()) == pytest.approx((errors.min(), errors.max()))


@pytest.mark.parametrize("name", ["roc", "confusion"])
def test_labels_stay_text_in_a_figure(name):
    figure = quick("dataset.target=-1", data=odd_frame()).figures[name]
    assert all(label in visible(figure._repr_svg_()) for label in ODD_LABELS)


def test_a_notebook_shows_the_verdict_and_styles_nothing_else():
    fragment = job()._repr_html_()
    assert "unseen test rows" in fragment
    assert fragment.count("<svg") == 2
    assert "<html" not in fragment
    [style] = re.findall("<style.*?>(.*?)</style>", fragment, re.S)
    selectors = re.findall(r"(?:^|[{},])\s*([^{}@,;]+)(?=(?:,[^{}]*)?\{)", style)
    assert selectors
    assert all(".cv-report" in selector for selector in selectors)
