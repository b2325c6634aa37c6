"""A sweep from its first job to its ranking."""

from collections.abc import Callable
from typing import Any

from runner.output.files import shortened, write_atomically, write_json
from runner.output.folder import load
from runner.output.ranking import SWEEP, rank_jobs
from runner.output.terminal import format_ranking
from runner.output.text import harmless, unbroken_field
from runner.output.tracking.sync import tag_leaders
from runner.sweep.folder import claimed
from runner.sweep.job import Ending, run_job
from runner.sweep.plan import Sweep

Ranking = dict[str, Any]


def run_sweep(sweep: Sweep, report: Callable[[Ending], None]) -> tuple[Ranking, bool]:
    """The ranking, and whether all of it reached MLflow. `report` hears of each job as it ends."""
    with claimed(sweep) as sweep_id:
        endings = _run_jobs(sweep, sweep_id, report)
        ranking = rank_jobs([ending.outcome for ending in endings]) | {"sweep_id": sweep_id}
        if sweep.directory is not None:
            write_json(sweep.directory / SWEEP, ranking)
        experiment = sweep.jobs[0][1]
        tagged = tag_leaders(ranking, experiment.tracking)
        if sweep.directory is not None and experiment.report:
            write_atomically(sweep.directory / "report.html", _page(ranking))
    return ranking, tagged and all(ending.tracked for ending in endings)


def _run_jobs(sweep: Sweep, sweep_id: str, report: Callable[[Ending], None]) -> list[Ending]:
    if sweep.open_ended or sweep.request.plugin("launcher"):
        from runner.sweep.launch import run_launched

        return run_launched(sweep, sweep_id, report)
    # Hydra's basic launcher is this loop, with two more compositions for each job.
    endings = []
    for number, (name, experiment) in enumerate(sweep.jobs):
        endings.append(run_job(sweep_id, number, name, experiment))
        report(endings[-1])
    return endings


def _page(ranking: Ranking) -> str:
    from runner.output.report.page import sweep_page

    results = [None if job["error"] else load(job["directory"]) for job in ranking["jobs"]]
    return sweep_page(ranking, results)


def format_progress(sweep: Sweep, ending: Ending) -> str:
    outcome, summary = ending.outcome, ending.outcome.summary
    title = f"Job {ending.number}  {outcome.name}"
    if summary is None:
        return harmless(f"{title}  FAILED: {outcome.error}")
    lines = [f"{title}  {summary['metrics'][0]['name']} {ending.score:.4g}"]
    return "\n".join(map(harmless, lines))


def format_closing(sweep: Sweep, ranking: Ranking) -> str:
    lines = []
    if sweep.directory is not None:
        lines += unbroken_field("Files", shortened(sweep.directory))
        if (page := sweep.directory / "report.html").exists():
            lines += unbroken_field("Report", shortened(page))
    return "\n\n".join(filter(None, [format_ranking(ranking), "\n".join(lines)]))
