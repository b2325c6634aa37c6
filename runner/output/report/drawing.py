"""Each plot's marks, drawn on the Axes that it is given.

A drawing returns its legend instead of drawing it: on a page it is HTML, which wraps.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from runner.output.report.colours import LIGHT
from runner.output.report.curves import Curve, Curves, is_numeric
from runner.output.report.diagram import PARTS, Strip
from runner.output.report.errors import Classified, Residuals, Stretch
from runner.output.results import text, words

BLUE, ORANGE, GREY, FAINT = (LIGHT[name] for name in ("blue", "orange", "grey", "faint"))
PALETTE = [
    LIGHT[name] for name in ("blue", "green", "pink", "gold", "sky", "brown", "violet", "ink")
]
PART_COLOURS = {"train": LIGHT["trained"], "held": BLUE, "test": ORANGE, "unused": LIGHT["unused"]}
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}  # "$x$" is a name
BARS = 0.45  # the opacity of a histogram
MAX_DOTS = 100  # folds that are shown one by one
_CELLS = (110, 70)  # to which a cloud of points is rounded


@dataclass(frozen=True)
class Key:
    """An entry of a legend."""

    text: str
    colour: str
    mark: Literal["line", "dashes", "dot", "band"] = "line"
    opacity: float = 1


def score_curves(ax: Axes, found: Curves, metric: str, best: str) -> list[Key]:
    """`best` is what the marked candidate is called."""
    first = found.curves[0]
    assert first.winner is not None and first.low is not None and first.high is not None
    x = _lay_out(ax, found.curves)[0]
    lines = first.is_line
    if lines:
        ax.fill_between(x, first.low, first.high, color=BLUE, alpha=0.15, linewidth=0)
    else:
        ax.vlines(x, first.low, first.high, color=BLUE, alpha=0.15, linewidth=8)
    keys = [*_lines(ax, found.curves), Key("95% interval", BLUE, "band", 0.15)]
    if first.training is not None and np.isfinite(first.training).any():
        style: dict[str, Any] = {"ls": "--"} if lines else {"ls": "none", "marker": "o", "ms": 3.5}
        ax.plot(x, first.training, color=GREY, linewidth=1.2, **style)
        keys.append(Key("training", GREY, "dashes" if lines else "dot"))
    _winner(ax, x[first.winner], first.mean[first.winner])
    titles(ax, found.axis, metric)
    winner = f"{best}, {found.axis} = {words.label(first.x[first.winner])}"
    return [*keys, Key(winner, ORANGE, "dot")]


def overlay(ax: Axes, found: Curves, metric: str) -> list[Key]:
    """One curve for each job of a sweep, with a dot on each winner."""
    keys = _lines(ax, found.curves)
    coloured = list(zip(found.curves, _lay_out(ax, found.curves), PALETTE, strict=False))
    for curve, x, colour in reversed(coloured):  # the leader's on top
        assert curve.winner is not None
        _winner(ax, x[curve.winner], curve.mean[curve.winner], colour)
    titles(ax, found.axis, metric)
    return keys


def _lay_out(ax: Axes, curves: Sequence[Curve]) -> list[np.ndarray]:
    """Set the ticks, and give each curve's positions: linear, logarithmic or by category."""
    values = list({repr(x): x for curve in curves for x in curve.x}.values())
    if not is_numeric(values):
        places = {repr(value): place for place, value in enumerate(values)}
        _name_ticks(ax, np.arange(len(values)), values)
        ax.set_xlim(-0.5, len(values) - 0.5)
        return [np.array([places[repr(x)] for x in curve.x]) for curve in curves]
    values.sort()
    if values[0] > 0 and values[-1] >= 50 * values[0] and np.median(values) < values[-1] / 5:
        _name_ticks(ax, np.log10(np.array(values, float)), [float(f"{v:.3g}") for v in values])
        return [np.log10(np.array(curve.x, float)) for curve in curves]
    ax.xaxis.set_major_locator(ticks(integer=all(isinstance(value, int) for value in values)))
    return [np.array(curve.x, float) for curve in curves]


def ticks(integer: bool = False) -> MaxNLocator:
    return MaxNLocator(6, steps=[1, 2, 5, 10], integer=integer)


def _name_ticks(ax: Axes, places: np.ndarray, values: list[Any]) -> None:
    chosen = np.arange(len(places))
    if len(places) > 7:
        evenly = np.linspace(places[0], places[-1], 6)
        chosen = np.unique(np.abs(places - evenly[:, None]).argmin(axis=1))
    names = text.distinct([values[index] for index in chosen], 56 // len(chosen))
    ax.set_xticks(places[chosen], names, **AS_TYPED)


def _lines(ax: Axes, curves: Sequence[Curve], dots: int = 12) -> list[Key]:
    """The first few in colour and the others as one faint line with gaps.

    A curve of up to `dots` points shows them.
    """
    places, keys = _lay_out(ax, curves), list[Key]()
    for curve, x, colour in zip(curves, places, PALETTE, strict=False):
        style = "-" if curve.is_line else "none"
        marker = "o" if len(x) <= dots or style == "none" else ""
        order = 3 - len(keys) / 10
        ax.plot(x, curve.mean, color=colour, linestyle=style, marker=marker, ms=3.5, zorder=order)
        keys.append(Key(curve.name or "validation", colour, "dot" if style == "none" else "line"))
    if rest := list(zip(places, curves, strict=True))[len(PALETTE) :]:
        x = np.concatenate([np.append(x, np.nan) for x, _ in rest])
        y = np.concatenate([np.append(curve.mean, np.nan) for _, curve in rest])
        ax.plot(x, y, color=FAINT, linewidth=0.8, zorder=1.9)
        keys.append(Key(f"{len(rest):,} more", FAINT))
    return keys


def _winner(ax: Axes, x: Any, y: Any, colour: str = ORANGE) -> None:
    ax.plot([x], [y], "o", color=colour, markersize=8, markeredgecolor="white", zorder=4)


def titles(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(words.label(x, 48), **AS_TYPED)
    ax.set_ylabel(words.label(y, 42), **AS_TYPED)


def fold_spread(ax: Axes, scores: np.ndarray, overall: float, metric: str) -> list[Key]:
    """The winner's score in each fold, or their histogram where there are many."""
    if len(scores) <= MAX_DOTS:
        ax.plot(scores, "o", color=BLUE, markersize=6 if len(scores) <= 30 else 4)
        ax.plot([0, len(scores) - 1], [overall] * 2, color=ORANGE, linewidth=1.2)
        ax.xaxis.set_major_locator(ticks(integer=True))
        titles(ax, "fold", metric)
        return [Key("one fold", BLUE, "dot"), Key("over all folds", ORANGE)]
    ends = ticks().nonsingular(np.nanmin(scores), np.nanmax(scores))
    histogram(ax, *np.histogram(scores, np.linspace(*ends, 31)), mark=overall)
    titles(ax, metric, "folds")
    return [Key("folds", BLUE, "band", BARS), Key("over all folds", ORANGE)]


def histogram(ax: Axes, counts: Any, edges: Any, mark: float | None = None) -> None:
    ax.stairs(counts, edges, fill=True, color=BLUE, alpha=BARS)
    if mark is not None:
        ax.plot([mark] * 2, [0, max(counts)], color=ORANGE, linewidth=1.5)


def roc(ax: Axes, classified: Classified) -> list[Key]:
    """The hardest classes come first, and so get the colours."""
    names = text.distinct(classified.names, 40)
    curves = [
        Curve(f"AUC {one.area:.3f} for {names[code]}", one.fpr.tolist(), one.tpr)
        for code, one in sorted(classified.rocs.items(), key=lambda item: item[1].area)
    ]
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1)
    titles(ax, "false positive rate", "true positive rate")
    return [*_lines(ax, curves, dots=0), Key("chance", GREY, "dashes")]


def recalls(ax: Axes, classified: Classified) -> list[Key]:
    histogram(ax, *np.histogram(classified.by_class["recall"].dropna(), bins=10, range=(0, 1)))
    titles(ax, "recall", "classes")
    return []


def predicted_against_actual(ax: Axes, found: Residuals) -> list[Key]:
    _cloud(ax, found.actual, found.predicted)
    ends = [found.actual.min(), found.actual.max()]
    ax.plot(ends, ends, color=ORANGE, linewidth=1.2)
    titles(ax, f"actual {found.target}", f"predicted {found.target}")
    return [Key("rows, stronger where dense", BLUE, "dot"), Key("no error", ORANGE)]


def residuals(ax: Axes, found: Residuals) -> list[Key]:
    _cloud(ax, found.predicted, found.actual - found.predicted)
    ax.plot([found.predicted.min(), found.predicted.max()], [0, 0], color=ORANGE, linewidth=1.2)
    titles(ax, f"predicted {found.target}", "actual minus predicted")
    return [Key("rows, stronger where dense", BLUE, "dot"), Key("no error", ORANGE)]


def over_time(ax: Axes, stretches: Sequence[Stretch], error: str) -> list[Key]:
    keys = []
    for one in stretches:
        colour = ORANGE if one.part == "test" else BLUE
        ax.plot(one.positions, one.errors, color=colour, marker="o", ms=3, linewidth=1.2)
        keys.append(Key(f"{one.part} rows, {one.size:,} to a point", colour))
    ax.set_ylim(bottom=0)
    titles(ax, "row, from the earliest", error)
    return keys


def _cloud(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    """A dot for each cell that holds rows: the size is bounded, and no outlier is sampled away."""
    points = np.array([x, y])
    low = points.min(axis=1, keepdims=True)
    step = np.ptp(points, axis=1, keepdims=True) / (np.array(_CELLS)[:, None] - 1)
    cells = np.rint((points - low) / np.where(step, step, 1)).astype(int)
    counts = np.bincount(np.ravel_multi_index(tuple(cells), _CELLS))
    filled = np.flatnonzero(counts)
    centres = low + step * np.unravel_index(filled, _CELLS)
    depth = np.log(counts[filled]) / np.log(max(counts.max(), 4))
    dense = len(filled) > 1000
    for level, alpha in enumerate((0.2, 0.4, 0.65, 1) if dense else (0.45, 0.6, 0.8, 1)):
        chosen = centres[:, np.rint(3 * depth) == level]
        ax.plot(*chosen, "o", color=BLUE, alpha=alpha, ms=3 if dense else 4.5, markeredgewidth=0)


def confusion(ax: Axes, classified: Classified) -> list[Key]:
    names = text.distinct([classified.names[code] for code in classified.shown], 20)
    shares, size = classified.shares, min(10, 180 / len(names))
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    rotation = 90 if len(names) > 3 else 0
    ax.set_xticks(range(len(names)), names, rotation=rotation, fontsize=size, **AS_TYPED)
    ax.set_yticks(range(len(names)), names, fontsize=size, **AS_TYPED)
    for row, column in np.argwhere(classified.matrix):
        colour = "white" if shares[row, column] > 0.55 else "black"
        count = str(classified.matrix[row, column])
        ax.text(column, row, count, color=colour, ha="center", va="center", fontsize=size)
    ax.grid(False)
    titles(ax, "predicted", "actual")
    return []


def splits(ax: Axes, strips: Sequence[Strip]) -> list[Key]:
    for row, strip in enumerate(strips):
        parts, widths = zip(*strip.runs, strict=True)
        spans = list(zip(np.cumsum(widths) - widths, widths, strict=True))
        ax.broken_barh(spans, (row - 0.4, 0.8), facecolors=[PART_COLOURS[p] for p in parts])
    ax.set_yticks(range(len(strips)), [strip.name for strip in strips])
    ax.invert_yaxis()
    ax.grid(False)
    titles(ax, "share of the rows", "")
    return [Key(name, PART_COLOURS[part], "band") for part, name in PARTS.items()]
