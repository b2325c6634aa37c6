"""What a sweep prints: a line for each job as it ends, then the ranking."""

from collections import defaultdict

from runner.output.results import text
from runner.output.results.ranking import Ranking
from runner.output.results.text import shortened
from runner.output.terminal.ranking import conclusions, ranking_tables
from runner.sweep.job import Ending
from runner.sweep.run import SweepResult


def format_progress(ending: Ending) -> str:
    outcome = ending.outcome
    if outcome.summary is None:
        verdict = f"FAILED: {outcome.error}"
    else:
        verdict = f"{outcome.summary.metric.name} {text.score(ending.score, '.4g')}"
    if outcome.read_back:
        verdict += "  (read from its folder)"
    return text.harmless(f"Job {ending.number}  {outcome.name}  {verdict}")


def format_closing(result: SweepResult) -> str:
    return text.blocks(*ranking_tables(Ranking.model_validate(result.ranking)), _notices(result))


def _notices(result: SweepResult) -> list[str]:
    """Each kind once, in the words of the first job that has it."""
    kinds: dict[str, dict[int, str]] = defaultdict(dict)
    for ending in result.endings:
        for notice in ending.outcome.summary.notices if ending.outcome.summary else ():
            kind = notice.message.partition(":")[0] if notice.code == "set_aside" else notice.code
            kinds[kind][ending.number] = notice.message
    lines = []
    for messages in kinds.values():
        first, *others = messages
        also = f" Likewise {text.some(list(map(str, others)), 8)}." if others else ""
        lines += text.field("Notice", f"Job {first}: {messages[first]}{also}")
    return lines


def format_locations(result: SweepResult) -> str:
    """Where the results are, and the closing sentences."""
    ranking, lines = Ranking.model_validate(result.ranking), list[str]()
    if result.directory is not None:
        lines += text.unbroken_field("Files", shortened(result.directory))
        if (page := result.directory / "report.html").exists():
            lines += text.unbroken_field("Report", shortened(page))
    if run := next((job.mlflow for job in ranking.jobs if job.mlflow), None):
        for number, link in enumerate(ranking.links or [run.url]):
            lines += text.unbroken_field("" if number else "MLflow", link)
        if run.ui:
            lines += text.unbroken_field("", f"opens once `{run.ui}` is running")
    return text.blocks(lines, *conclusions(ranking))
