"""The rows that an engine predicts, and their places in its arrays."""

from dataclasses import dataclass, replace

import numpy as np

from runner.engines.predictions import Predictions, from_arrays
from runner.engines.problem import Problem
from runner.learners.learner import Learner
from runner.learners.traits import has_probabilities
from runner.splits.plan import Plan


@dataclass(frozen=True, eq=False)
class Queries:
    """The plan's pairs, followed by its training sample."""

    rows: np.ndarray
    offsets: np.ndarray  # of each split's pairs
    sampled: dict[int, range]  # the places of a split's training sample

    @classmethod
    def of(cls, plan: Plan) -> "Queries":
        sample, offsets = plan.training_sample, plan.splits.offsets
        ends = offsets[-1] + np.cumsum([0, *map(len, sample.values())])
        sampled = dict(zip(sample, map(range, ends[:-1], ends[1:]), strict=True))
        return cls(np.concatenate([plan.splits.pair_rows, *sample.values()]), offsets, sampled)

    def spans(self, split: int) -> tuple[range, range]:
        """The places of a split's pairs, and of its training sample."""
        return range(*self.offsets[split : split + 2]), self.sampled.get(split, range(0))

    def places(self, split: int) -> np.ndarray:
        return np.concatenate([np.arange(span.start, span.stop) for span in self.spans(split)])

    def runs(self, split: int, length: int) -> list[slice]:
        """The same places, in runs of at most this length."""
        spans = self.spans(split)
        return [slice(at, min(at + length, span.stop)) for span in spans for at in span[::length]]

    def are_single(self, splits: np.ndarray) -> np.ndarray:
        """Whether each of these splits has just one row to predict, at `offsets[split]`."""
        sizes = self.offsets[splits + 1] - self.offsets[splits]
        return (sizes == 1) & ~np.isin(splits, list(self.sampled))


def query_splits(plan: Plan) -> np.ndarray:
    """The split of each of the plan's `Queries`."""
    sampled = (np.full(len(rows), split, np.int32) for split, rows in plan.training_sample.items())
    return np.concatenate([plan.splits.pair_splits, *sampled])


def blank_arrays(problem: Problem, candidates: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Values as (queries, candidates) and, if they are wanted, (candidates, queries, classes).

    In memory the queries lie side by side, so that storing a fold's answers copies long runs.
    """
    plan, classes = problem.plan, problem.dataset.classes
    size = len(plan.splits.pair_rows) + sum(map(len, plan.training_sample.values()))
    kind = np.dtype(float) if classes is None else np.min_scalar_type(len(classes) - 1)
    values = np.zeros((candidates, size), kind).T
    if classes is None or not problem.class_scores:
        return values, None
    return values, np.zeros((candidates, len(classes), size)).swapaxes(1, 2)


def with_training(
    values: np.ndarray, scores: np.ndarray | None, pairs: int, learner: Learner, method: str
) -> Predictions:
    """From filled `blank_arrays`, whose first queries are the plan's `pairs`."""
    probabilities = np.zeros(len(learner), bool)
    for numbers, example in zip(learner.variants, learner.examples, strict=True):
        probabilities[numbers] = has_probabilities(example)
    held_out, training = (
        from_arrays(
            values[r], method, None if scores is None else scores[:, r], list(probabilities)
        )
        for r in (slice(pairs), slice(pairs, None))
    )
    return replace(held_out, training=training if len(training.values) else None)
