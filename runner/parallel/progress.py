"""Tells how much of a long job is left: on one line of a terminal, or now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

QUIET_SECONDS = 2.0  # work shorter than this shows nothing
SHORTEST_WAIT = 5.0  # nor does work that has fewer seconds left
WARM_UP_SECONDS = 15.0  # a first task that takes longer is not just loading code
REDRAW_SECONDS = 0.5
LOG_SECONDS = 15.0  # between the lines of a log, or this share of the time so far if that is more
LOG_SHARE = 0.1


def duration(seconds: float) -> str:
    """A rough time, in the largest unit of which it has two."""
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{max(seconds, 1):.0f} s"


@dataclass(frozen=True)
class Stage:
    """The model in hand, and what follows it."""

    model: str = ""
    later_models: int = 0
    later_seconds: float | None = None  # None if they have not been timed


class Progress:
    """Writes to standard error, if it is `shown`."""

    def __init__(self, cores: int, shown: bool) -> None:
        self.stage = Stage()
        self._cores, self.shown = cores, shown
        self._began = time.perf_counter()
        self._due = self._began + QUIET_SECONDS
        self._drawn = 0  # characters on the terminal's line

    @property
    def seconds(self) -> float:
        """Since the job began."""
        return time.perf_counter() - self._began

    @contextmanager
    def step(
        self, name: str, sizes: Sequence[int], whole: bool
    ) -> Iterator[Callable[[int, float | None], None]]:
        """Give a function to call with each finished task's size and seconds, or None if saved.

        `whole` says that the tasks are all of the model's work, and that `sizes` counts fits.
        """
        began, total = time.perf_counter(), sum(sizes)
        done, tasks, timed, spent = 0, 0, 0, 0.0

        def advance(size: int, seconds: float | None) -> None:
            nonlocal done, tasks, timed, spent
            done += size
            if seconds is None or not self.shown:
                return
            # Each core's first task may load or compile code, so it counts only for want of others.
            if tasks == self._cores:
                timed, spent = 0, 0.0
            tasks, timed, spent, now = tasks + 1, timed + size, spent + seconds, time.perf_counter()
            has_pace = tasks > self._cores or now - began >= WARM_UP_SECONDS
            if has_pace and now >= self._due and done < total:
                # The clock alone would leave out the tasks that are under way on other cores.
                left = min(now - began, spent / self._cores) * (total - done) / timed
                if self._drawn or left + (self.stage.later_seconds or 0) >= SHORTEST_WAIT:
                    self._show(self._line(name, done, total, left, whole), now)

        try:
            yield advance
        finally:
            if self._drawn:
                _write(f"\r{'':{self._drawn}}\r")
                self._drawn = 0

    def _line(self, name: str, done: int, total: int, left: float, whole: bool) -> str:
        stage = self.stage
        whole = whole and bool(stage.model)  # a race comes back to each model, with no stage
        count = f"{done:,} of {total:,} fits" if whole else f"{name}, {done:,} of {total:,}"
        line = f"{stage.model}: " * bool(stage.model) + f"{count}, about {duration(left)} left"
        line += "" if whole else " in this step"
        if not stage.later_models:
            return line
        later = f"{stage.later_models} more model{'s' * (stage.later_models > 1)}"
        if stage.later_seconds is None:
            return f"{line}; then {later}"
        return f"{line}; roughly {duration(left + stage.later_seconds)} with {later}"

    def _show(self, line: str, now: float) -> None:
        if "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty()):
            _write(f"\r{line:{self._drawn}}")
            self._drawn, self._due = max(self._drawn, len(line)), now + REDRAW_SECONDS
        else:
            _write(f"{line}\n")
            self._due = now + max(LOG_SECONDS, LOG_SHARE * (now - self._began))


def _write(text: str) -> None:
    with suppress(OSError, UnicodeError):  # a closed pipe must not cost the job
        print(text, end="", file=sys.stderr, flush=True)
