"""Which plots a job has, and each as a matplotlib Figure or as SVG for a page."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.lines import Line2D

from runner.output.report import diagnostics, drawing, probabilities
from runner.output.report.colours import themed
from runner.output.report.curves import curves_of
from runner.output.report.diagram import strips_of
from runner.output.report.drawing import Key
from runner.output.report.errors import (
    MAX_MATRIX,
    Classified,
    Residuals,
    errors_of,
    errors_over_time,
)
from runner.output.results.glossary import metric_name
from runner.output.results.record import JobRecord

Drawing = Callable[[Axes], list[Key]]

_MARKS: dict[str, dict[str, Any]] = {
    "line": {},
    "dashes": {"linestyle": "--"},
    "dot": {"linestyle": "none", "marker": "o"},
    "band": {"linewidth": 8, "solid_capstyle": "butt"},
}
# Where a Figure saved as PNG or PDF looks for the glyphs that matplotlib's own font lacks.
_OTHER_SCRIPTS = (
    *("Noto Sans CJK JP", "Noto Sans Devanagari", "Noto Sans Thai", "Arial Unicode MS"),
    *("Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
)
# A style for every element, and ids that each plot would repeat.
_UNFIT_FOR_A_PAGE = re.compile(r'<style.*?</style>|(?<=<g) id="[^"]*"')
_ONE_AT_A_TIME = threading.Lock()  # matplotlib's settings are shared


@dataclass(frozen=True)
class Scale:
    title: str
    ticks: list[tuple[float, str]]  # the share of the axis that lies before each, and its label


@dataclass(frozen=True)
class Chart:
    """A plot on a page: matplotlib's marks, in a frame of HTML.

    That keeps the text one size at any width, and spares matplotlib most of its work.
    """

    svg: str
    x: Scale
    y: Scale
    legend: list[Key]


class _Figure(Figure):
    def _repr_svg_(self) -> str:
        """Without pyplot, a notebook has no way of its own to show a Figure."""
        with _ONE_AT_A_TIME, mpl.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
            # The browser draws the text, with fonts that matplotlib need not have.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            return _svg(self)


def figures(result: JobRecord) -> dict[str, Figure]:
    """Each of the report's plots that applies to this job, in the caller's matplotlib style."""
    errors = errors_of(result)
    wanted = drawings(result, errors)
    wanted["splits"] = partial(drawing.splits, strips=strips_of(result))
    if isinstance(errors, Classified):
        wanted["confusion"] = partial(drawing.confusion, classified=errors)
    if columns := result.info.importance:
        metric = metric_name(result.info)
        wanted["importance"] = partial(diagnostics.importance, columns=columns, metric=metric)
    installed = [name for name in _OTHER_SCRIPTS if name in get_font_names()]
    with _ONE_AT_A_TIME, mpl.rc_context({"font.family": mpl.rcParams["font.family"] + installed}):
        return {name: _figure(draw) for name, draw in wanted.items()}


def drawings(result: JobRecord, errors: Classified | Residuals) -> dict[str, Drawing]:
    """The plots that the page takes from matplotlib. Its diagram and matrix are HTML."""
    found = score_drawings(result)
    if result.info.splits.forward:
        is_number = isinstance(errors, Residuals)
        error = "mean absolute error" if is_number else "share predicted wrongly"
        found["time"] = partial(drawing.over_time, stretches=errors_over_time(result), error=error)
    if isinstance(errors, Residuals):
        found["predicted"] = partial(drawing.predicted_against_actual, found=errors)
        found["residuals"] = partial(drawing.residuals, found=errors)
        return found
    if errors.rocs:
        found["roc"] = partial(drawing.roc, classified=errors)
    if calibration := probabilities.calibration_of(errors):
        found["calibration"] = partial(probabilities.calibration, found=calibration)
    if probabilities.is_rare(errors):
        found["precision_recall"] = partial(probabilities.precision_recall, classified=errors)
    if len(errors.names) > MAX_MATRIX:
        found["recall"] = partial(drawing.recalls, classified=errors)
    return found


def score_drawings(result: JobRecord) -> dict[str, Drawing]:
    summary = result.info
    metric, found = metric_name(summary), dict[str, Drawing]()
    for model in summary.models:
        if curves := curves_of(summary, model):
            won = model.name == summary.model.name
            found["curve" if won else f"curve_{model.name}"] = partial(
                drawing.score_curves, found=curves, metric=metric, best="winner" if won else "best"
            )
    scores = result.fold_scores[summary.metric.name][:, summary.best_index]
    if np.count_nonzero(np.isfinite(scores)) > 1 and (overall := summary.cv.mean) is not None:
        found["folds"] = partial(drawing.fold_spread, scores=scores, overall=overall, metric=metric)
    if points := summary.learning_curve:
        found["learning_curve"] = partial(diagnostics.learning_curve, points=points, metric=metric)
    if test := summary.permutation:
        found["permutation"] = partial(diagnostics.permutation, test=test, metric=metric)
    return found


def _figure(draw: Drawing) -> Figure:
    figure = _Figure(layout="constrained")
    ax = figure.add_subplot()
    if keys := draw(ax):
        marks = [
            Line2D([], [], color=key.colour, alpha=key.opacity, **_MARKS[key.mark]) for key in keys
        ]
        blanks = [" "] * len(keys)  # a legend drops labels that start with an underscore
        legend = figure.legend(marks, blanks, loc="outside lower center", ncols=2, frameon=False)
        for entry, key in zip(legend.get_texts(), keys, strict=True):
            entry.set(text=key.text, **drawing.AS_TYPED)
    return figure


def charts(wanted: Mapping[str, Drawing]) -> dict[str, Chart]:
    """The same page for everyone, whatever their own matplotlib settings."""
    with _ONE_AT_A_TIME, mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams["svg.hashsalt"] = "cv-runner"  # in place of random ids
        return {name: _chart(draw) for name, draw in wanted.items()}


def _chart(draw: Drawing) -> Chart:
    figure = Figure(figsize=(4.1, 2.6), frameon=False)
    ax = figure.add_axes((0, 0, 1, 1))
    ax.set_axis_off()
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(drawing.ticks())
    ax.ticklabel_format(scilimits=(-4, 6), useOffset=False)
    keys = draw(ax)
    svg = themed(_UNFIT_FOR_A_PAGE.sub("", _svg(figure)))
    return Chart(svg, _scale(ax.xaxis), _scale(ax.yaxis), keys)


def _scale(axis: Axis) -> Scale:
    (low, high), formatter = axis.get_view_interval(), axis.get_major_formatter()
    values = [value for value in axis.get_majorticklocs() if low <= value <= high]
    shares = [(value - low) / (high - low) for value in values]
    ticks = list(zip(shares, formatter.format_ticks(values), strict=True))
    factor = formatter.get_offset()
    return Scale(axis.get_label_text() + (f" (in units of {factor})" if factor else ""), ticks)


def _svg(figure: Figure) -> str:
    out = io.StringIO()
    nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    figure.savefig(out, format="svg", metadata=nothing)
    return out.getvalue()[out.getvalue().index("<svg") :]
