"""The commands. Each imports what it needs only once its arguments are known to be sound."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import runner
from runner.cli.help import help_text, program
from runner.cli.signals import INTERRUPTED, ending_promptly, owns_the_process
from runner.config.compose import make_configs
from runner.config.request import Parser, Request, read_request
from runner.config.schema import JobConfig
from runner.config.secrets import without_credentials
from runner.output.results.text import command_line, counted
from runner.output.terminal.console import complain, say
from runner.output.tracking.helper import helping
from runner.sweep.plan import Sweep, plan_sweep

if TYPE_CHECKING:
    from runner.output.results.record import JobRecord
    from runner.sweep.ranking import Outcome

NOT_TRACKED = 3
_SETTING = re.compile(r"[^=/]+=")  # and not a URI with a query


def dispatch(arguments: list[str]) -> int:
    if arguments and arguments[0] in _COMMANDS:
        return _COMMANDS[arguments[0]](arguments[1:])
    return _run(arguments)


def _run(arguments: list[str], plan_only: bool = False) -> int:
    if {"--help", "-h", "help"} & set(arguments):
        say(help_text())
        return 0
    if "--version" in arguments:
        say(f"cv-runner {runner.__version__}")
        return 0
    if {"--shell-completion", "-sc"} & set(arguments):
        from runner.config.hydra_main import complete_shell

        return complete_shell(arguments)
    request = read_request(arguments)
    if request.flags:
        from runner.config.hydra_main import print_information

        return print_information(request)
    work = plan_sweep(request) if request.multirun else make_configs(request, [{}])[0]
    if plan_only:
        from runner.cli.plan import show_job, show_sweep

        return show_sweep(work) if isinstance(work, Sweep) else show_job(work)
    if isinstance(work, Sweep):
        return _run_sweep(work, arguments)
    return _run_job(request, work, arguments)


def _run_job(request: Request, config: JobConfig, arguments: list[str]) -> int:
    with _working(arguments, config, config.output_dir):
        from runner.experiment import run_experiment
        from runner.output.terminal.job import format_ending, format_result
        from runner.output.tracking.tracker import Tracker

        tracker = Tracker(config)
        results = []

        def show(result: "JobRecord") -> None:
            say(format_result(result, config.show))

        def task() -> float | None:
            results.append(run_experiment(config, None, tracker, show))
            return results[0].info.cv.mean

        if request.has_callbacks:
            from runner.config.hydra_main import with_callbacks

            with_callbacks(request, config.output_dir, task)
        else:
            task()
    say(f"\n{format_ending(results[0])}")
    return NOT_TRACKED if tracker.failed else 0


def _run_sweep(sweep: Sweep, arguments: list[str]) -> int:
    with _working(arguments, sweep.jobs[0][1], sweep.directory):
        from runner.sweep.run import run_sweep
        from runner.sweep.terminal import format_closing, format_progress

        def report(outcome: "Outcome") -> None:
            (complain if outcome.error else say)(format_progress(outcome))

        result = run_sweep(sweep, report)
    say(f"\n{format_closing(result)}")
    if any(outcome.error for outcome in result.outcomes):
        return 1
    return 0 if result.tracked else NOT_TRACKED


def _ui(arguments: list[str]) -> int:
    parser = Parser(f"{program()} ui", description="Start MLflow's UI and print the runs' link.")
    parser.add_argument(
        "settings", nargs="*", help="a study file, tracking.uri=, tracking.experiment="
    )
    parser.add_argument("--port", type=int, help="by default 5000, or any free one")
    options = parser.parse_intermixed_args(arguments)
    request = read_request(options.settings)
    from runner.output.tracking.ui import serve

    with suppress(KeyboardInterrupt):  # which is how the UI is meant to end
        serve(*_destination(request), options.port, named="tracking.uri" in request.named)
    return 0


def _compare(arguments: list[str]) -> int:
    parser = Parser(f"{program()} compare", description="Compare jobs that share their splits.")
    parser.add_argument("folders", nargs="+", metavar="DIR", help="a job's or a sweep's folder")
    options = parser.parse_args(arguments)
    from runner.output.terminal.ranking import format_ranking
    from runner.sweep.ranking import compare_folders

    say(format_ranking(compare_folders(options.folders)))
    return 0


def _predict(arguments: list[str]) -> int:
    parser = Parser(f"{program()} predict", description="Apply a job's final model to new rows.")
    parser.add_argument("folder", type=Path, metavar="DIR", help="a finished job's folder")
    parser.add_argument("file", type=Path, metavar="FILE", help="a table with the job's columns")
    parser.add_argument("--out", "-o", type=Path, required=True, metavar="FILE")
    parser.add_argument("--probabilities", action="store_true", help="add a column for each class")
    options = parser.parse_args(arguments)
    from runner.cli.predict import predict_file

    rows = predict_file(options.folder, options.file, options.out, options.probabilities)
    say(f"Wrote {counted(rows, 'prediction')} to {options.out}")
    return 0


def _sync(arguments: list[str]) -> int:
    parser = Parser(f"{program()} sync", description="Send finished jobs that MLflow lacks.")
    where = "by default those in outputs/; tracking.uri= and tracking.experiment= redirect them"
    parser.add_argument("folders", nargs="*", metavar="DIR", help=where)
    words = parser.parse_args(arguments).folders
    settings = [word for word in words if _SETTING.match(word) and not Path(word).is_dir()]
    destination = _destination(read_request(settings))
    from runner.output.tracking.sync import sync

    folders = [word for word in words if word not in settings]
    return 0 if sync(folders, *destination) else NOT_TRACKED


def _destination(request: Request) -> tuple[str | None, str | None]:
    return request.fixed.get("tracking.uri"), request.fixed.get("tracking.experiment")


@contextmanager
def _working(arguments: list[str], config: JobConfig, directory: Path | None) -> Iterator[None]:
    """Around a job or a sweep: MLflow loads meanwhile, and a signal ends all of the work."""
    with helping(config.tracking.name != "none"):  # first: it must start before NumPy is loaded
        from runner.parallel.orphans import tie_every_pool

        if owns_the_process():
            tie_every_pool()
        farewell = INTERRUPTED + (f" {_how_to_go_on(arguments, directory)}" if directory else "")
        try:
            with ending_promptly(farewell):
                yield
        except KeyboardInterrupt:
            raise KeyboardInterrupt(farewell) from None


def _how_to_go_on(arguments: list[str], directory: Path) -> str:
    kept = [word for word in arguments if not word.lstrip("+").startswith("output_dir=")]
    public = [without_credentials(word) for word in kept]
    how = "To go on" if public == kept else "To go on, put the URI's credentials back in"
    return f"{how}:\n  {program()} {command_line([*public, f'output_dir={directory}'])}"


_COMMANDS: dict[str, Callable[[list[str]], int]] = {
    "run": _run,
    "plan": lambda arguments: _run(arguments, plan_only=True),
    "ui": _ui,
    "compare": _compare,
    "predict": _predict,
    "sync": _sync,
}
