"""A sweep under one of Hydra's launchers or sweepers, whose jobs run in other processes.

Each job leaves its outcome in a folder, since Hydra keeps no state across a launcher's processes.
"""

import math
import pickle
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from joblib import cpu_count, effective_n_jobs

from runner.config.hydra_main import cause_of, launch, working_folder
from runner.config.keys import Settings
from runner.config.secrets import redact_foreign
from runner.messages import InputError, Message, Private
from runner.output.store.files import write_atomically
from runner.output.store.folder import load
from runner.prepare.job import prepare
from runner.sweep.job import reason, run_job
from runner.sweep.plan import Sweep
from runner.sweep.ranking import Outcome

_POLL_SECONDS = 0.2


def run_launched(sweep: Sweep, sweep_id: str, report: Callable[[Outcome], None]) -> list[Outcome]:
    cores, limits = _share_cores(sweep)
    worst, direction = _direction(sweep)
    fault = None
    with (
        working_folder(sweep.directory, ".launcher") as scratch,
        _collecting(scratch / "outcomes", report) as outcomes,
    ):
        task = partial(_task, sweep, sweep_id, scratch / "outcomes", cores, worst)
        try:
            launch(sweep.request, task, scratch, [*limits, *direction])
        except Exception as error:  # a plugin's own, as when a worker dies
            fault = _explain(sweep, error, started=any((scratch / "outcomes").iterdir()))
    if not sweep.open_ended:
        return [outcomes.get(n) or _left_over(sweep, n, fault) for n in range(len(sweep.jobs))]
    lost = [Outcome("the rest", error=fault, number=len(outcomes))] if fault else []
    return [outcomes[number] for number in sorted(outcomes)] + lost


def _explain(sweep: Sweep, error: Exception, started: bool) -> str:
    cure = "Run the sweep again in the same output_dir."
    if not started and (sweep.request.plugin("sweeper") or {}).get("storage"):
        cure = (
            "The sweeper could not use hydra.sweeper.storage: Optuna 2 needs SQLAlchemy 1, and "
            "MLflow has brought SQLAlchemy 2. Leave it out; a seeded sweep resumes from output_dir."
            if isinstance(error, AssertionError)
            else "Check hydra.sweeper.storage."
        )
    return Message(
        "Hydra's plugin stopped: ", Private(redact_foreign(cause_of(error))), f". {cure}"
    )


def _task(
    sweep: Sweep,
    sweep_id: str,
    folder: Path,
    cores: int,
    worst: float,
    number: int,
    point: Settings,
) -> float:
    """Run one job and give Hydra its cross-validation score."""
    try:
        name, config = sweep.job(number, point)
    except InputError as error:  # a sweeper drew a value that its key cannot take
        outcome = Outcome(f"job {number}", error=reason(error), number=number)
    else:
        if config.n_jobs < 0:
            config = config.model_copy(update={"n_jobs": cores})
        *_, outcome = run_job(sweep_id, number, name, config)
    write_atomically(folder / f"{number}.pickle", pickle.dumps(outcome))
    score = outcome.summary.cv.mean if outcome.summary else None
    return worst if score is None else score


def _share_cores(sweep: Sweep) -> tuple[int, list[str]]:
    """Each job's `n_jobs`, and the overrides that keep the launcher within the machine."""
    launcher = sweep.request.plugin("launcher") or {}
    kind = launcher.get("_target_", "").rpartition(".")[2]
    each = launcher.get("cpus_per_task") or 1
    if kind == "SlurmLauncher":
        return each, []
    if kind == "JoblibLauncher":
        at_once, limits = effective_n_jobs(launcher["n_jobs"]), []
    elif kind == "LocalLauncher":  # submitit would start every job at the same moment
        at_once = max(1, cpu_count() // each)
        limits = [] if sweep.open_ended else [f"hydra.sweeper.max_batch_size={at_once}"]
    else:
        return -1, []
    if not sweep.open_ended:
        at_once = min(at_once, len(sweep.jobs))
    return max(1, cpu_count() // at_once), limits


def _direction(sweep: Sweep) -> tuple[float, list[str]]:
    """A failed job's score, and the override without which Optuna would minimize accuracy."""
    if "direction" not in (sweep.request.plugin("sweeper") or {}):
        return math.nan, []
    if prepare(sweep.jobs[0][1]).metrics[0].greater_is_better:
        return -math.inf, ["hydra.sweeper.direction=maximize"]
    return math.inf, ["hydra.sweeper.direction=minimize"]


@contextmanager
def _collecting(folder: Path, report: Callable[[Outcome], None]) -> Iterator[dict[int, Outcome]]:
    """Report each job as it ends, wherever it ran."""
    outcomes: dict[int, Outcome] = {}
    stop = threading.Event()

    def collect() -> None:
        for file in folder.glob("[0-9]*.pickle"):
            if (number := int(file.stem)) not in outcomes:
                outcomes[number] = pickle.loads(file.read_bytes())
                report(outcomes[number])

    def watch() -> None:
        while not stop.wait(_POLL_SECONDS):
            collect()

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True, exist_ok=True)
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield outcomes
    finally:
        stop.set()
        watcher.join()
        collect()
        shutil.rmtree(folder, ignore_errors=True)


def _left_over(sweep: Sweep, number: int, fault: str | None) -> Outcome:
    """A job that sent no word, though an earlier attempt may have finished it."""
    name, config = sweep.jobs[number]
    folder = config.output_dir
    with suppress(InputError):  # it has not finished, or is damaged
        if folder is not None:
            result = load(folder)
            tracked = config.tracking.name == "none" or result.info.mlflow is not None
            return Outcome.of(name, result, number=number, tracked=tracked)
    return Outcome(name, folder, error=fault or "The launcher did not run it.", number=number)
