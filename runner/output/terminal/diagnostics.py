"""The learning curve, the permutation test and the importances, in a few lines."""

from runner.output.results import diagnostics, text
from runner.output.results.schema import Summary
from runner.output.results.text import clipped, field

MAX_COLUMNS = 5


def diagnostic_lines(summary: Summary) -> list[str]:
    findings = {"Curve": diagnostics.more_rows(summary), "Chance": diagnostics.chance(summary)}
    lines = [
        line for key, of in findings.items() for line in field(key, ": ".join(filter(None, of)))
    ]
    if not summary.importance:
        return lines
    spec = diagnostics.importance_precision(summary)
    losses = [f"{clipped(c.column)} {text.score(c.value, spec)}" for c in summary.importance]
    start = f"Importance, as the loss in {summary.metric.name} when one is shuffled"
    caution = diagnostics.importance_caution(summary)
    return lines + field("Columns", f"{start}: {text.some(losses, MAX_COLUMNS)}. {caution}")
