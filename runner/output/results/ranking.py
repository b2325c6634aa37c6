"""A ranking of jobs (sweep.json) as typed values, and what it comes to in plain words."""

from collections import Counter, defaultdict
from functools import cached_property
from typing import Any

from runner.output.results import text, words
from runner.output.results.schema import FORMAT, Difference, Estimate, FoldMean, MlflowRun, Model
from runner.output.results.text import counted
from runner.output.results.verdict import is_clear

SWEEP = "sweep.json"
NAME_LENGTH = 60


class RankedJob(Model):
    name: str
    directory: str | None
    status: str  # "finished" or "failed"
    error: str | None = None
    public_error: str | None = None
    metric: str | None = None
    model: str | None = None  # the winner's, in a job of several models
    params: dict[str, Any] | None = None
    cv: FoldMean | None = None
    test: Estimate | None = None
    mlflow: MlflowRun | None = None
    rank: int | None = None
    difference: Difference | None = None
    leader: bool = False


class Group(Model):
    """Jobs that can be paired, best first."""

    dataset: str
    splits: str
    metric: str
    greater_is_better: bool
    candidates: int | None = None
    jobs: list[int]
    leader: int | None = None
    tied: list[int] = []  # noqa: RUF012 (pydantic copies it)
    method: str | None = None
    corrected: Estimate | None = None


class Ranking(Model):
    format: int = FORMAT
    jobs: list[RankedJob]
    groups: list[Group]
    sweep_id: str | None = None

    @property
    def ranked(self) -> list[Group]:
        return [group for group in self.groups if group.leader is not None]

    @property
    def unranked(self) -> dict[tuple[str, str], list[int]]:
        """By data and metric, the jobs that can be paired with no other."""
        alone: dict[tuple[str, str], list[int]] = defaultdict(list)
        for group in self.groups:
            if group.leader is None:
                alone[group.dataset, group.metric] += group.jobs
        return alone

    @cached_property
    def names(self) -> list[str]:
        return text.distinct([job.name for job in self.jobs], NAME_LENGTH)

    def shown_tests(self) -> dict[int, Estimate]:
        """By job. Test scores side by side would invite choosing by them.

        So only a leader shows its own, and a job that has its data to itself.
        """
        groups_on = Counter(group.dataset for group in self.groups)
        shown = [
            group.jobs[0]
            for group in self.groups
            if group.leader is not None or groups_on[group.dataset] == 1
        ]
        return {index: test for index in shown if (test := self.jobs[index].test)}

    def scores(self, jobs: list[int]) -> list[FoldMean | None]:
        return [self.jobs[index].cv for index in jobs]

    def differences(self, group: Group) -> list[Difference | None]:
        """Of each job but the leader."""
        return [self.jobs[index].difference for index in group.jobs[1:]]

    def precision(self, jobs: list[int]) -> str:
        return text.precision(self.jobs[jobs[0]].cv or FoldMean(mean=None))

    def headline(self) -> str:
        if len(self.ranked) > 1:
            return f"The jobs fall into {len(self.ranked)} groups, each with its own leader."
        for group in self.ranked:
            names, cv = self.names, self.jobs[group.jobs[0]].cv
            first = [names[index] for index in dict.fromkeys([group.jobs[0], *group.tied])]
            who = first[0] + (f" ties with {text.some(first[1:], 3)}" if first[1:] else " leads")
            value = text.score(cv.mean if cv else None, self.precision(group.jobs))
            return f"{who}, with {value} {group.metric} in validation."
        if len(self.groups) > 1:
            return "No job leads: they differ in their data, splits or metric."
        return "Only one job finished." if self.groups else "No job finished."

    def explanation(self, group: Group) -> str:
        leader, *others = group.jobs
        name, count = self.names[leader], len(others)
        behind = sum(map(is_clear, self.differences(group)))
        rivals = "the other job" if count == 1 else f"all {count:,} other jobs"
        if behind == count:
            return f"On the same splits, {name} is ahead of {rivals} by more than chance explains."
        if set(others) <= set(group.tied):
            return f"On the same splits, {name} scores exactly the same as {rivals}."
        if not behind:
            return f"On the same splits, any lead of {name} over {rivals} could be chance."
        return (
            f"On the same splits, {name} is ahead of {counted(behind, 'job')} by more than chance "
            f"explains, but not clearly ahead of the other {count - behind:,}."
        )

    def conclusion(self, group: Group) -> str:
        """One sentence on the number to report; empty if the ranking has none."""
        leader, spec = group.jobs[0], self.precision(group.jobs)
        sources = {
            "on the test rows": self.jobs[leader].test,
            "in validation, corrected for the choice among all jobs": group.corrected,
        }
        found = [
            f"{words.in_full(score, spec)} {source}"
            for source, score in sources.items()
            if score and score.value is not None
        ]
        if not found:
            return ""
        return f"For {self.names[leader]}, report {group.metric} {'; it scores '.join(found)}."
