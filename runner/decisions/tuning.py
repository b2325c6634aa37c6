"""Finding the threshold at which held-out class scores do best on a metric."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from runner.design import Design
from runner.inference.selection import merits
from runner.metrics.confusion import Counts
from runner.metrics.held_out import HeldOut, one_split
from runner.metrics.metric import Metric

PARTS = 5  # of the held-out rows, each predicted as the others would have it
MOST_CUTS = 256  # on 10,000 rows, neighbouring ones are at most 2% of the rows apart
MOST_CUTS_FOR_A_SCORER = 48  # it is called for each
ROUNDING = 1e-9  # relative; scores that are closer may be equal votes, summed in another order


@dataclass(frozen=True, eq=False)
class Tuner:
    """Tunes on the rows of some splits, taken together.

    Attributes
    ----------
    held
        Its clusters are the parts, so groups and blocks of time stay whole in one.
    samples
        (samples, parts): the parts that each threshold is tuned on. The first has them all; for
        cross-fitting, each further one leaves out a part.
    """

    design: Design
    metric: Metric
    held: HeldOut
    samples: np.ndarray

    @staticmethod
    def of(design: Design, splits: range, metric: Metric, cross_fits: bool = False) -> "Tuner":
        held = design.held_out(splits, PARTS if cross_fits else 1)
        parts = len(held.clusters)
        others = 1 - np.eye(parts) if parts > 1 else np.ones((1, 1))
        samples = np.vstack([np.ones(parts), others[: parts * cross_fits]])
        return Tuner(design, metric, held, samples)

    def tune(self, scores: np.ndarray, probabilities: bool) -> tuple[np.ndarray, np.ndarray]:
        """The best threshold and its score: on all rows, then on the other `samples`.

        Of equally good ones it is the nearest to where the model itself would decide.
        """
        usual = 0.5 if probabilities else 0.0
        most = MOST_CUTS if self.metric.from_counts else MOST_CUTS_FOR_A_SCORER
        cuts = np.append(usual, _cuts(scores, probabilities, most))
        cuts = cuts[np.argsort(np.abs(cuts - usual), kind="stable")]
        merit = self._merits(scores, cuts)
        return cuts[merit.argmax(axis=1)], self.metric.sign * merit.max(axis=1)

    def better_class(self) -> int:
        """The class that scores better if it is predicted for every row."""
        no_row, every_row = self._merits(np.zeros(len(self.held.y)), np.array([1.0, 0.0]))[0]
        return int((every_row > no_row) == self.held.positive)

    def _merits(self, scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
        """(samples, cuts)."""
        held, metric = self.held, self.metric
        if metric.from_counts is not None:
            found = metric.from_counts(self._counts(scores, cuts), held.positive)
        else:
            values = ((scores[:, None] >= cuts) == held.positive).view(np.uint8)
            found = np.array([metric.measure(rows, values[own]).mean for own, rows in self._rows])
        return merits(metric.sign, found)

    def _counts(self, scores: np.ndarray, cuts: np.ndarray) -> Counts:
        """(samples, cuts, classes). Sorting is far quicker than placing each row among the cuts."""
        pairs, sizes = self._cells
        cells = np.split(scores[pairs], np.cumsum(sizes)[:-1])
        for cell in cells:
            cell.sort()
        below = np.array([cell.searchsorted(cuts) for cell in cells])
        true = (self.samples @ sizes)[:, None, :]
        negative = self.samples @ below.reshape(len(sizes), -1)
        negative = negative.reshape(len(true), 2, -1).transpose(0, 2, 1)
        hits = np.where(np.arange(2) == self.held.positive, true - negative, negative)
        predicted = hits + (true - hits)[..., ::-1]
        return Counts(hits, predicted, np.broadcast_to(true, hits.shape))

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The pairs by part and class, and how many there are of each: (parts, classes)."""
        cells = (2 * self.held.clusters.codes + self.held.y).astype(np.uint8)  # sorts by radix
        sizes = np.bincount(cells, minlength=2 * len(self.held.clusters))
        return np.argsort(cells, kind="stable"), sizes.reshape(-1, 2)

    @cached_property
    def _rows(self) -> list[tuple[np.ndarray, HeldOut]]:
        members = (np.flatnonzero(parts[self.held.clusters.codes]) for parts in self.samples)
        dataset, plan = self.design.dataset, self.design.plan
        return [(own, one_split(dataset, plan, self.held.rows[own], 1)) for own in members]


def rewards_one_class(metric: Metric, positive: int | None) -> bool:
    """Whether one class for all rows scores as well as the truth, as it does on recall."""
    if metric.from_counts is None:
        return False
    predicted, true = np.array([[1, 1], [2, 0], [0, 2]]), np.ones((3, 2))  # a row of each class
    counts = Counts(np.minimum(predicted, true), predicted, true)
    truth, *constants = merits(metric.sign, metric.from_counts(counts, positive))
    return bool(max(constants) >= truth)


def _cuts(scores: np.ndarray, probabilities: bool, most: int) -> np.ndarray:
    """Midway between neighbouring scores, and beyond both ends. No label has a say in them."""
    ordered = np.sort(scores)
    steps = np.flatnonzero(np.diff(ordered) > ROUNDING * np.abs(ordered[1:]))
    if len(steps) > most:  # densest at the ends, where a rare class is decided
        ranks = len(ordered) * expit(np.linspace(-1, 1, most) * np.log(len(ordered))) - 1
        steps = np.unique(steps.take(np.searchsorted(steps, ranks), mode="clip"))
    ends = [0.0, (ordered[-1] + 1) / 2] if probabilities else [ordered[0] - 1, ordered[-1] + 1]
    return np.append((ordered[steps] + ordered[steps + 1]) / 2, ends)
