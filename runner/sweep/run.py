"""A sweep from its first job to its ranking."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from runner.messages import InputError
from runner.output.results.ranking import SWEEP, Ranking
from runner.output.store.files import write_atomically, write_json
from runner.output.terminal.console import warn
from runner.output.tracking.sweeps import send_sweep
from runner.prepare.job import prepare
from runner.sweep.folder import claimed
from runner.sweep.job import run_job
from runner.sweep.plan import Sweep
from runner.sweep.ranking import Outcome, rank_jobs


@dataclass(frozen=True, eq=False)
class SweepResult:
    directory: Path | None
    outcomes: list[Outcome]
    ranking: Ranking
    links: list[str]  # to the ranked runs
    tracked: bool  # all that was meant for MLflow got there


def run_sweep(sweep: Sweep, report: Callable[[Outcome], None]) -> SweepResult:
    """Run the jobs that have not finished, and rank them all. `report` gets each as it ends."""
    _refuse_common_fault(sweep)
    with claimed(sweep) as sweep_id:
        outcomes = _run_jobs(sweep, sweep_id, report)
        ranking = rank_jobs(outcomes).replace(sweep_id=sweep_id)
        first = sweep.jobs[0][1]
        if sweep.directory is not None:
            write_json(sweep.directory / SWEEP, ranking.model_dump())
            if first.report:
                _write_report(ranking, outcomes, sweep.directory)
        links, told = send_sweep(ranking, sweep.directory, first)
    tracked = told and all(outcome.tracked for outcome in outcomes)
    return SweepResult(sweep.directory, outcomes, ranking, links, tracked)


def _write_report(ranking: Ranking, outcomes: list[Outcome], directory: Path) -> None:
    try:
        from runner.output.report.page import sweep_page

        page = sweep_page(ranking, [each.summary for each in outcomes])
    except Exception as error:  # a plot that fails must not cost the ranking
        warn(f"The sweep's report failed: {error!r}")
    else:
        write_atomically(directory / "report.html", page)


def _refuse_common_fault(sweep: Sweep) -> None:
    """What stops every job alike, such as a missing column, is one mistake and gets one message."""
    faults = set()
    for _, config in sweep.jobs:
        try:
            prepare(config)
            return
        except Exception as error:  # the job will report it, unless all have it
            faults.add(str(error))
            if len(faults) > 1 or not isinstance(error, InputError):
                return
    raise InputError(faults.pop())


def _run_jobs(sweep: Sweep, sweep_id: str, report: Callable[[Outcome], None]) -> list[Outcome]:
    if sweep.open_ended or sweep.request.plugin("launcher") or sweep.request.has_callbacks:
        from runner.sweep.launch import run_launched

        return run_launched(sweep, sweep_id, report)
    # Hydra's basic launcher is this loop, with two more compositions for each job.
    outcomes: list[Outcome] = []
    sending: deque[tuple[Iterator[Outcome], Outcome]] = deque()  # one is sent while the next runs
    try:
        for number, (name, config) in enumerate(sweep.jobs):
            job = run_job(sweep_id, number, name, config)
            sending.append((job, saved := next(job)))
            report(saved)
            if len(sending) > 1:
                outcomes.append(next(*sending.popleft()))
    finally:  # also after an interrupt, so that no run is left half sent
        outcomes += [next(job, saved) for job, saved in sending]
    return outcomes
