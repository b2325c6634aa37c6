"""The command line: the process's settings, and what becomes of each kind of failure."""

import gc
import io
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

from runner.cli.signals import INTERRUPTED, end_now, take_over_signals
from runner.messages import InputError, JobError
from runner.output.terminal.console import complain

# At Python's 700 allocations, collections during the imports take a third of a short job.
COLLECTION_THRESHOLD = 1_000_000


def main() -> NoReturn:
    gc.set_threshold(COLLECTION_THRESHOLD)
    take_over_signals()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = execute(sys.argv[1:])
    if status == 1:  # fits may still be running
        end_now(status)
    gc.freeze()  # spares the last collection, over everything that was imported
    sys.exit(status)


def execute(arguments: Sequence[str]) -> int:
    """Run a command and return its exit status."""
    try:
        from runner.cli.commands import dispatch

        return dispatch(list(arguments))
    except InputError as error:
        complain(f"Error: {error}")
        return 2
    except JobError as error:
        complain(f"Error: {error}")
    except MemoryError:
        complain("Error: out of memory. Use fewer rows, columns or candidates, or a lower n_jobs.")
    except KeyboardInterrupt as interrupt:
        complain(str(interrupt) or INTERRUPTED)
    except Exception:
        complain(traceback.format_exc())
    return 1
