"""A sweep's folder, which is its own or empty, and holds a numbered folder for each job."""

import hashlib
import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from runner.config.schema import JobConfig
from runner.config.study import scoring_study
from runner.messages import InputError
from runner.output.results.summary import versions
from runner.output.store.files import write_json
from runner.output.store.folder import RESULT, digest_of, held_for
from runner.sweep.plan import Sweep

_CLAIM = ".sweep.json"


@contextmanager
def claimed(sweep: Sweep) -> Iterator[str]:
    """Hold the folder, and give the sweep's id, which stays the same when it is taken up again."""
    path = sweep.directory
    if path is None:
        yield uuid.uuid4().hex
        return
    with held_for(path, _CLAIM, "sweep"):
        yield _claim(path, _identities(sweep))


def _claim(path: Path, jobs: list[str]) -> str:
    """Jobs may be added or mended, as long as each finished one keeps its number."""
    claim = path / _CLAIM
    earlier = json.loads(claim.read_bytes()) if claim.exists() else {}
    for number, identity in enumerate(earlier.get("jobs", [])):
        if [identity] != jobs[number : number + 1] and (path / str(number) / RESULT).exists():
            raise InputError(
                f"output_dir {path} holds another sweep: its job {number} had other settings, "
                "data or library versions. Choose another output_dir, or delete that folder."
            )
    sweep_id = earlier.get("id") or uuid.uuid4().hex
    write_json(claim, {"id": sweep_id, "jobs": jobs})
    return sweep_id


def _identities(sweep: Sweep) -> list[str]:
    """Each job checks its own folder in full. This lets the sweep refuse before any has started."""
    content = cache(_file_digest)

    def identity(config: JobConfig) -> dict[str, Any]:
        study = scoring_study(config)
        for key in {"path", "test_path"} & study["dataset"].keys():
            study["dataset"][key] = content(study["dataset"][key])
        return study

    jobs: list[Any] = [[identity(config), versions()] for _, config in sweep.jobs]
    if sweep.open_ended:
        jobs = [[jobs, sweep.request.searches]]
    return [digest_of(job) for job in jobs]


def _file_digest(path: str) -> str | None:
    try:
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:  # the job will say what is wrong with it
        return None
