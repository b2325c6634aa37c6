"""The line of `plan` that says how long the fits will take."""

from runner.engines.dispatch import timings
from runner.job import Job
from runner.output.results.text import counted, field
from runner.parallel.cores import count_cores
from runner.parallel.progress import duration

BUDGET_SECONDS = 3.0  # for all of a job's models
SHORT_SECONDS = 10


def format_time(job: Job) -> str:
    sentence = _sentence(job)
    if count := job.config.permutations:
        sentence += f"; the search then runs again for each of {count:,} permutations"
    return "\n".join(field("Time", sentence))


def _sentence(job: Job) -> str:
    cores = count_cores(job.config.n_jobs)
    found = timings(job.assignments, cores, BUDGET_SECONDS / len(job.assignments))
    if found is None:
        return "unknown: the trial fits on a sample of the rows failed"
    seconds = sum(timing.seconds for timing in found)
    if seconds < SHORT_SECONDS:
        return "a few seconds for the fits"
    rows = max(found).rows  # of the slowest model
    sentence = f"roughly {duration(seconds)} for the fits on {counted(cores, 'core')}"
    sentence += ", or less by the race" * job.race + f", judged from trial fits on {rows:,} rows"
    return sentence + "; it can be off by a factor of 3 or more" * (rows < len(job.plan.train))
