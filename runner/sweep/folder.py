"""A sweep's folder, which is its own or empty, and holds a numbered folder for each job."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from runner.config.schema import JobConfig
from runner.identity import Identity, difference, identity_of
from runner.identity.content import Digester
from runner.messages import InputError
from runner.output.store.claims import CLAIM, CURE, held_for
from runner.output.store.files import RESULT, read_json, write_json
from runner.prepare.job import prepare
from runner.sweep.plan import Sweep

_SWEEP_CLAIM = ".sweep.json"


@contextmanager
def claimed(sweep: Sweep) -> Iterator[str]:
    """Hold the folder, and give the sweep's id, which stays the same when it is taken up again."""
    path = sweep.directory
    if path is None:
        yield uuid.uuid4().hex
        return
    with held_for(path, _SWEEP_CLAIM, "sweep"):
        yield _claim(path, sweep)


def _claim(path: Path, sweep: Sweep) -> str:
    """Jobs may be added or mended, as long as each finished one keeps its number."""
    claim = path / _SWEEP_CLAIM
    mend = "Write {} in it to go on with the finished jobs, or choose another output_dir."
    earlier = read_json(claim, mend) if claim.exists() else {}
    folders = (file.parent for file in path.glob(f"*/{RESULT}"))
    finished = sorted(int(folder.name) for folder in folders if folder.name.isdecimal())
    search = None
    if sweep.open_ended:  # its jobs are not known yet, so all that they are drawn from must agree
        identities = [_identity(config) for _, config in sweep.jobs]
        search = Digester()([identities, sweep.request.searches])
    if finished and earlier and earlier.get("search") != search:
        raise InputError(f"output_dir {path} holds a sweep with other settings or data. {CURE}")
    for number in () if sweep.open_ended else finished:
        if other := _difference(sweep, number, path / str(number)):
            raise InputError(
                f"output_dir {path} holds another sweep: its job {number} is the work of {other}. "
                f"{CURE}"
            )
    sweep_id = str(earlier.get("id") or uuid.uuid4().hex)
    write_json(claim, {"id": sweep_id, "search": search})
    return sweep_id


def _difference(sweep: Sweep, number: int, folder: Path) -> str | None:
    """What the job would find by itself. This way the sweep is refused before any has started."""
    identity = _identity(sweep.jobs[number][1]) if number < len(sweep.jobs) else None
    if identity is None:
        return "a job that these settings do not make"
    with suppress(InputError):  # a damaged folder stops only its own job
        return difference(read_json(folder / CLAIM, CURE), identity)
    return None


def _identity(config: JobConfig) -> Identity | None:
    try:
        return identity_of(prepare(config))
    except Exception:  # the job will say what is wrong with it
        return None
