"""The command line: the process's settings, and what becomes of each kind of failure."""

import _thread
import gc
import io
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from typing import Any, NoReturn

from runner.cli.console import complain
from runner.messages import InputError, JobError

# At Python's 700 allocations, collections during the imports take a third of a short job.
COLLECTION_THRESHOLD = 50_000


def main() -> NoReturn:
    gc.set_threshold(COLLECTION_THRESHOLD)
    for name in ("SIGTERM", "SIGHUP"):
        number = getattr(signal, name, None)
        if number and signal.getsignal(number) == signal.SIG_DFL:  # `nohup` stays in force
            signal.signal(number, signal.default_int_handler)
    sys.unraisablehook = _interrupt_again
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    status = execute(sys.argv[1:])
    gc.freeze()  # spares the last collection, over everything that was imported
    sys.exit(status)


def _interrupt_again(lost: Any) -> None:
    """Python drops an interrupt that lands in a finaliser or in a callback from C."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        threading.Timer(0.02, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)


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
        complain(f"\nInterrupted. {interrupt}")
    except Exception:
        complain(traceback.format_exc())
    return 1
