"""Whose a folder is: one process at a time, and only the job whose work it holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runner.identity import Identity, difference
from runner.messages import InputError
from runner.output.store.files import (
    PARTIAL,
    RESULT,
    TICKET,
    explaining_faults,
    read_json,
    write_json,
)

CLAIM = ".job.json"
CHECKPOINTS = ".checkpoints"
CURE = "Choose another output_dir, or delete that folder."


@contextmanager
def held_for(path: Path, claim: str, owner: str) -> Iterator[None]:
    """Lock a folder that is new, empty or has the `claim` file. A dead process's lock lapses."""
    from filelock import FileLock, Timeout

    with explaining_faults(path):
        _refuse_other_files(path, claim, owner)
        path.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(path / ".lock").acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another job is at work in {path}. Wait for it, or choose another output_dir."
            ) from None
    with held:
        for leftover in path.glob(f"{PARTIAL}*"):
            leftover.unlink()
        yield


def _refuse_other_files(path: Path, claim: str, owner: str) -> None:
    if path.is_file():
        raise InputError(f"output_dir {path} is a file. Name a new or empty folder.")
    found = sorted(entry.name for entry in path.glob("[!.]*"))
    if found and not (path / claim).exists():
        raise InputError(
            f"output_dir {path} holds files that are not this {owner}'s, such as {found[0]}. "
            "Name a new or empty folder."
        )


def claim_for(path: Path, identity: Identity) -> None:
    """Note whose folder this is. Refuse one that holds another job's work."""
    claim = path / CLAIM
    has_work = (path / RESULT).exists() or any(path.glob(f"{CHECKPOINTS}/*"))
    try:
        earlier = read_json(claim, CURE)
    except InputError:
        if has_work:  # of which nothing says any more whose it is
            raise
        earlier = {}
    other = difference(earlier, identity)
    if other and has_work:
        raise InputError(f"output_dir {path} holds the work of {other}. {CURE}")
    if other:  # all that the job before can have left, and that this one may not replace
        for name in (TICKET, "report.html"):
            (path / name).unlink(missing_ok=True)
        write_json(claim, identity)
    (path / CHECKPOINTS).mkdir(exist_ok=True)
