"""The `plan` command: what a job would do, where its run would go, and how long it would take."""

from runner.config.schema import JobConfig
from runner.engines.dispatch import timings
from runner.job import Job
from runner.messages import InputError
from runner.output.results.text import counted, field
from runner.output.terminal.console import complain, say
from runner.output.terminal.plan import format_plan
from runner.output.tracking.destination import describe
from runner.parallel.cores import count_cores
from runner.parallel.progress import duration
from runner.prepare.job import prepare
from runner.sweep.plan import Sweep

MAX_TIMED_JOBS = 10  # of a sweep, since each takes a few seconds
BUDGET_SECONDS = 3.0  # for all of a job's models
SHORT_SECONDS = 10


def show_job(config: JobConfig, timed: bool = True) -> int:
    job = prepare(config)
    say(f"{format_plan(job)}\n\n{describe(config)}")
    if timed:
        say(format_time(job))
    return 0


def show_sweep(sweep: Sweep) -> int:
    status = 0
    for number, (name, config) in enumerate(sweep.jobs):
        say(f"\nJob {number}  {name}\n")
        try:
            show_job(config, timed=number < MAX_TIMED_JOBS)
        except InputError as error:
            complain(f"Error: {error}")
            status = 2
    return status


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
