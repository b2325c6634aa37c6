"""What a sweep prints: a line for each job as it ends, then the ranking."""

from collections import defaultdict

from runner.output.results import text
from runner.output.terminal.job import locations
from runner.output.terminal.ranking import conclusions, ranking_tables
from runner.sweep.ranking import Outcome
from runner.sweep.run import SweepResult


def format_progress(outcome: Outcome) -> str:
    if outcome.summary is None:
        verdict = f"FAILED: {outcome.error}"
    else:
        verdict = f"{outcome.summary.metric.name} {text.score(outcome.summary.cv.mean, '.4g')}"
    if outcome.read_back:
        verdict += "  (read from its folder)"
    return text.harmless(f"Job {outcome.number}  {outcome.name}  {verdict}")


def format_closing(result: SweepResult) -> str:
    """The tables, the notices, where the results are, and the closing sentences."""
    ranking = result.ranking
    run = next((job.mlflow for job in ranking.jobs if job.mlflow), None)
    places = locations(result.directory, run, result.links)
    return text.blocks(*ranking_tables(ranking), _notices(result), places, *conclusions(ranking))


def _notices(result: SweepResult) -> list[str]:
    """Each kind once, in the words of the first job that has it."""
    kinds: dict[str, dict[int, str]] = defaultdict(dict)
    for outcome in result.outcomes:
        for notice in outcome.summary.notices if outcome.summary else ():
            kind = notice.message.partition(":")[0] if notice.code == "set_aside" else notice.code
            kinds[kind][outcome.number] = notice.message
    lines = []
    for messages in kinds.values():
        first, *others = messages
        also = f" Likewise {text.some(list(map(str, others)), 8)}." if others else ""
        lines += text.field("Notice", f"Job {first}: {messages[first]}{also}")
    return lines
