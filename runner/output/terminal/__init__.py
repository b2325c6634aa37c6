"""What the terminal shows: a job's summary, its plan, and the table that closes a sweep."""

from runner.output.terminal.job import format_conclusion, format_ending, format_result
from runner.output.terminal.plan import format_plan
from runner.output.terminal.ranking import format_ranking

__all__ = ["format_conclusion", "format_ending", "format_plan", "format_ranking", "format_result"]
