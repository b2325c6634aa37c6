"""The plots of the learning curve, the permutation test and the importances."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from runner.output.report.drawing import AS_TYPED, BARS, BLUE, GREY, ORANGE, Key, histogram, titles
from runner.output.results import schema, text

MAX_BARS = 20


def learning_curve(ax: Axes, points: Sequence[schema.CurvePoint], metric: str) -> list[Key]:
    table = [(each.rows, each.training, each.validation, each.low, each.high) for each in points]
    rows, training, validation, low, high = np.array(table, float).T
    ax.plot(rows, validation, color=BLUE, marker="o", ms=3.5)
    keys = [Key("validation", BLUE)]
    if np.isfinite(low).any():
        ax.fill_between(rows, low, high, color=BLUE, alpha=0.15, linewidth=0)
        keys.append(Key("95% interval", BLUE, "band", 0.15))
    if np.isfinite(training).any():
        ax.plot(rows, training, color=GREY, linewidth=1.2, linestyle="--")
        keys.append(Key("training", GREY, "dashes"))
    ax.set_xlim(left=0)
    titles(ax, "training rows", metric)
    return keys


def permutation(ax: Axes, test: schema.Permutation, metric: str) -> list[Key]:
    histogram(ax, test.counts, test.edges, mark=test.score)
    titles(ax, f"the winner's {metric}", "permutations")
    return [Key("permuted labels", BLUE, "band", BARS), Key("true labels", ORANGE)]


def importance(ax: Axes, columns: Sequence[schema.Importance], metric: str) -> list[Key]:
    shown = columns[:MAX_BARS]
    values, low, high = np.array([(each.value, each.low, each.high) for each in shown], float).T
    places = np.arange(len(shown))
    ax.axvline(0, color=GREY, linewidth=1)
    ax.hlines(places, low, high, color=BLUE, alpha=0.4, linewidth=4)
    ax.plot(values, places, "o", color=BLUE)
    ax.set_yticks(places, text.distinct([each.column for each in shown], 30), **AS_TYPED)
    ax.invert_yaxis()
    titles(ax, f"loss in {metric}", "")
    return [Key("when the column is shuffled", BLUE, "dot"), Key("95% interval", BLUE, "band", 0.4)]
