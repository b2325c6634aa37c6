"""A job's folder: claimed before the work starts, filled when it ends, and read back later."""

import json
import platform
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, Self

import joblib
import numpy as np

from runner.config.study import as_study, study_text
from runner.identity import identity_of
from runner.job import Job
from runner.messages import InputError, Message, Notice, Private
from runner.output.results.record import JobRecord, Parts, RowSplits
from runner.output.results.schema import FORMAT, Summary
from runner.output.store import tables
from runner.output.store.checksums import is_intact, write_checksums
from runner.output.store.claims import CHECKPOINTS, CLAIM, claim_for, held_for
from runner.output.store.files import (
    RESULT,
    explaining_faults,
    write_atomically,
    write_csv,
    write_json,
)
from runner.output.store.first_release import completed
from runner.portable import dump_model
from runner.splits.plan import Splits

_PARTS = ("folds.parquet", "evidence.npz", "splits.npz", "predictions.csv", "model.joblib")
_RUN_AGAIN = "Restore it, or run the job again from its config.yaml."


class JobFolder:
    """Holds `output_dir` for one job. Under ``output_dir=null`` it writes nothing."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._path = job.config.output_dir
        self._held = ExitStack()
        self.checkpoints = None if self._path is None else self._path / CHECKPOINTS

    def __enter__(self) -> Self:
        if self._path is not None:
            with ExitStack() as held, explaining_faults(self._path):
                held.enter_context(held_for(self._path, CLAIM, "job"))
                claim_for(self._path, identity_of(self._job))
                self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def finished(self) -> JobRecord | None:
        """This job's result, if an earlier attempt got that far."""
        return load(self._path) if self._path and (self._path / RESULT).exists() else None

    def save(self, result: JobRecord) -> JobRecord:
        """Write the files. result.json comes last: a folder that has it has everything."""
        if self._path is None:
            return result
        if result.directory != self._path:
            result = replace(result, directory=self._path)
            _write_parts(result, self._path)
            result = write_readable(result, self._path, as_study(self._job.config))
            write_checksums(self._path, _PARTS)
            write_json(self._path / RESULT, result.info.model_dump())
        shutil.rmtree(self._path / CHECKPOINTS, ignore_errors=True)
        return result


def load(directory: str | PathLike[str]) -> JobRecord:
    """Read a finished job from its folder. Tables and the model are read on first use."""
    path = Path(directory).expanduser().absolute()
    summary = _read_summary(path)
    readers: dict[str, tuple[str, Callable[[Path], Any]]] = {
        "fold_scores": ("folds.parquet", partial(tables.read_scores, summary=summary)),
        "evidence": ("evidence.npz", _read_arrays),
        "row_splits": ("splits.npz", _read_row_splits),
        "predictions": ("predictions.csv", partial(tables.read_predictions, summary=summary)),
        "model": ("model.joblib", partial(_read_model, python=summary.versions["python"])),
    }
    parts = {part: cache(partial(_read, path / name, how)) for part, (name, how) in readers.items()}
    return JobRecord(summary, Parts(**parts), path, read_back=True)


def write_readable(result: JobRecord, path: Path, study: dict[str, Any]) -> JobRecord:
    """Write the files that people open, which are also a run's artifacts."""
    scores = partial(tables.write_scores, scores=result.fold_scores)
    write_atomically(path / "config.yaml", study_text(study))
    write_atomically(path / "folds.parquet", scores)
    write_csv(path / "candidates.csv", result.candidates)
    write_csv(path / "predictions.csv", result.predictions)
    return _write_report(result, path) if study.get("report", True) else result


def _write_parts(result: JobRecord, path: Path) -> None:
    rows = result.row_splits
    splits = {"train": rows.train, "test": rows.test, "folds": rows.splits.folds}
    if rows.splits.spans is not None:
        splits["spans"] = rows.splits.spans
    write_atomically(path / "splits.npz", partial(_write_arrays, splits))
    write_atomically(path / "evidence.npz", partial(_write_arrays, result.evidence))
    write_atomically(path / "model.joblib", partial(dump_model, result.model))


def _write_report(result: JobRecord, path: Path) -> JobRecord:
    try:
        from runner.output.report.page import job_page

        page = job_page(result)
    except Exception as error:  # a plot that fails must not cost the scores
        message = Message("The report failed: ", Private(repr(error)))
        return result.with_notices(Notice("no_report", message))
    write_atomically(path / "report.html", page)
    return result


def _write_arrays(arrays: dict[str, Any], path: Path) -> None:
    np.savez(path, **arrays)


def _read_arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)


def _read_row_splits(path: Path) -> RowSplits:
    arrays = _read_arrays(path)
    return RowSplits(arrays["train"], arrays["test"], Splits(arrays["folds"], arrays.get("spans")))


def _read_model(path: Path, python: str) -> Any:
    """Functions are pickled as bytecode, which crashes any other minor version of Python."""
    theirs, ours = (".".join(each.split(".")[:2]) for each in (python, platform.python_version()))
    if theirs != ours and b"cloudpickle" in path.read_bytes():
        raise InputError(
            f"{path} was saved under Python {theirs}, and this is Python {ours}. "
            f"Use Python {theirs}, or run the job again from its config.yaml."
        )
    try:
        return joblib.load(path)
    except ModuleNotFoundError as error:
        raise InputError(f"{path} needs the module {error.name}. Install it.") from None


def _read(path: Path, reader: Callable[[Path], Any]) -> Any:
    if not path.is_file():
        raise InputError(f"{path} is missing. {_RUN_AGAIN}")
    if not is_intact(path):
        raise InputError(f"{path} is damaged, or was edited. {_RUN_AGAIN}")
    try:
        return reader(path)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each reader has errors of its own for a damaged file
        words = (f"{path} is damaged or from other library versions (", Private(repr(error)), ").")
        raise InputError(Message(*words, f" {_RUN_AGAIN}")) from error


def _read_summary(path: Path) -> Summary:
    if not (path / RESULT).is_file():
        raise InputError(_why_no_job(path))
    try:
        content = json.loads((path / RESULT).read_bytes())
        if content["format"] <= FORMAT:
            return Summary.model_validate(content if "models" in content else completed(content))
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path / RESULT} is damaged, or is not a job's result.") from None
    raise InputError(
        f"{path} has format {content['format']}, and this release reads up to {FORMAT}. "
        "Upgrade cv-runner."
    )


def _why_no_job(path: Path) -> str:
    if not path.is_dir():
        return f"{path} is not a folder. Name the folder that holds a job's {RESULT}."
    if (path / CLAIM).exists():
        return f"The job in {path} has not finished. Run it again with the same output_dir."
    if inner := min(path.glob(f"*/{RESULT}"), default=None):
        return f"{path} is not one job's folder. Name one of those in it, such as {inner.parent}."
    return f"{path} is not a job's folder: it has no {RESULT}."
