"""A job's predictions, asked of its engines some splits and some candidates at a time."""

import zlib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from runner.engines.dispatch import Assignment, describe
from runner.engines.predictions import Predictions, from_arrays
from runner.engines.queries import Queries, blank_arrays, query_splits
from runner.messages import Notice
from runner.parallel.workers import Workers


class StagedPredictions:
    """Arrays for the whole plan and grid, filled as they are asked for."""

    def __init__(self, assignments: Sequence[Assignment], workers: Workers) -> None:
        self._assignments, self._workers = assignments, workers
        problem = assignments[0].problem
        count = sum(len(part.candidates) for part in assignments)
        self._plan, self._queries = problem.plan, Queries.of(problem.plan)
        self._pairs = self._queries.offsets[-1]
        self._values, self._scores = blank_arrays(problem, count)
        self._probabilities = np.zeros(count, bool)
        self._done = np.zeros((len(self._plan.splits), count), bool)
        self._methods = [""] * len(assignments)
        self._notices: list[tuple[Notice, ...]] = [()] * len(assignments)
        self._has_training = bool(self._queries.sampled)

    def run(self, stages: Sequence[np.ndarray], candidates: np.ndarray) -> None:
        """Predict for the splits of the first of `stages`, and of the next if that costs little.

        It does where cores would stand idle, and for an engine whose folds share their work.
        """
        tasks = len(candidates) * len(stages[0])
        ahead = np.concatenate(stages[: max(1, self._workers.width // tasks)])
        for place, part in enumerate(self._assignments):
            own = np.flatnonzero(np.isin(part.candidates, candidates))
            if self._done[np.ix_(stages[0], part.candidates[own])].all():
                continue
            if getattr(part.engine, "SHARES_FOLDS", False):
                self._predict(place, np.arange(len(self._done)), np.arange(len(part.candidates)))
            else:
                self._predict(place, np.sort(ahead), own)

    def so_far(self) -> Predictions:
        """Of use only for the candidates and splits that have been run."""
        return self._of(slice(self._pairs))

    def finish(self, ran: np.ndarray) -> Predictions:
        """With `ran` as `Predictions.ran`."""
        splits = query_splits(self._plan)
        for candidate in np.flatnonzero(~ran.all(axis=0)):
            # Scorers will see the other rows too, and may refuse what no model would predict.
            real = ran[splits, candidate]
            stand_ins = np.resize(np.flatnonzero(real), np.count_nonzero(~real))
            self._values[~real, candidate] = self._values[stand_ins, candidate]
            if self._scores is not None:
                self._scores[candidate, ~real] = self._scores[candidate, stand_ins]
        return replace(
            self.so_far(),
            training=self._of(slice(self._pairs, None)) if self._has_training else None,
            notices=tuple(dict.fromkeys(notice for own in self._notices for notice in own)),
            ran=ran,
        )

    def _of(self, rows: slice) -> Predictions:
        scores = None if self._scores is None else self._scores[:, rows]
        method = describe(self._assignments, self._methods)
        return from_arrays(self._values[rows], method, scores, list(self._probabilities))

    def _predict(self, place: int, splits: np.ndarray, own: np.ndarray) -> None:
        engine, problem, numbers = self._assignments[place]
        if len(splits) < len(self._done):
            problem = replace(problem, plan=self._plan.only(splits.tolist()))
        problem, numbers = (
            replace(problem, learner=problem.learner.only(own.tolist())),
            numbers[own],
        )
        stage = zlib.crc32(repr((splits.tolist(), numbers.tolist())).encode())
        with self._workers.scope(f"{engine.NAME}{numbers[0]}-{stage:08x}"):
            found = engine.predict(problem, self._workers)

        held_out, sampled = zip(*map(self._queries.spans, splits), strict=True)
        self._store(found, held_out, numbers)
        if found.training is not None:
            self._store(found.training, sampled, numbers)
        elif any(sampled):
            self._has_training = False
        self._done[np.ix_(splits, numbers)] = True
        self._methods[place] = self._methods[place] or found.engine
        self._notices[place] = self._notices[place] or found.notices  # later stages repeat them

    def _store(self, found: Predictions, spans: Sequence[range], numbers: np.ndarray) -> None:
        rows = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        self._values[np.ix_(rows, numbers)] = found.values
        if self._scores is not None and found.class_scores is not None:
            for place, scores in found.class_scores(range(len(numbers))):
                total = 1 if scores.total is None else scores.total[:, None]
                self._scores[numbers[place], rows] = scores.votes / total
                self._probabilities[numbers[place]] = scores.total is not None
