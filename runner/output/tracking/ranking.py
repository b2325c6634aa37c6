"""Sets of runs that can be ranked together: the same table, target and metric.

Each set has a saved view of its own, so no later job changes what an earlier link shows. The
runs of the first release name no table, and join a set by their dataset's digest.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from runner.output.results import text
from runner.output.results.schema import Estimate
from runner.output.tracking import keys, view
from runner.output.tracking.client import RETRIES, environment

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run

MAX_RUNS = 1000  # the most recent ones, which is one page of MLflow's answers
_PRICES = ("cost.fn", "cost.fp")
_MAX_LISTED = 50  # digests or runs in a search, which must fit in a tag
# The runs of the first release do not say which way their metric points. It had only these errors.
_FIRST_RELEASES_ERRORS = re.compile(
    r"rmse|mse|mae|mape|brier|negative_likelihood_ratio|\w+_(error|loss|deviance)"
)


@dataclass(frozen=True)
class RunSet:
    title: str
    view: str  # the saved view's key
    runs: list["Run"]  # the leader first


def enter(client: "MlflowClient", experiment: "Experiment", run_id: str) -> None:
    """Give a new run its place. The other runs are read only if it changes theirs."""
    run = client.get_run(run_id)
    if not _is_ranked(run):
        return
    stored = experiment.tags.get(view.VIEW_TAG + _view_key(run), "")
    needed = [f"curve-{section}" for section in _curves(run)]
    is_found = run.data.tags[keys.TABLE] in stored or _digest(run) in stored
    if is_found and all(part in stored for part in needed):
        search, score = json.loads(stored)["searchFilter"], keys.score_key(run.data.tags["metric"])
        order = [f"metrics.`{score}` {'DESC' if _greater_is_better(run) else 'ASC'}", "start_time"]
        leaders = client.search_runs(
            [experiment.experiment_id], search, max_results=1, order_by=order
        )
        if leaders and leaders[0].info.run_id != run_id:
            _tag_difference(client, run, leaders[0])
            return
    refresh(client, experiment, run)


def refresh(client: "MlflowClient", experiment: "Experiment", member: "Run") -> RunSet:
    """Bring the view of this run's set, and each run's difference from the leader, up to date."""
    metric = member.data.tags["metric"]
    runs, search = _find_set(client, experiment.experiment_id, member)
    greater = _greater_is_better(member)
    runs.sort(key=lambda run: (-_score(run) if greater else _score(run), run.info.start_time))
    curves = {section: axis for run in runs for section, axis in _curves(run).items()}
    with_old = any(keys.TABLE not in run.data.tags for run in runs)
    key = _view_key(member)
    wanted = {view.VIEW_TAG + key: view.view_state(search, metric, greater, curves, with_old)}
    if view.KIND_TAG not in experiment.tags:
        wanted[view.KIND_TAG] = view.KIND
    for name, value in wanted.items() - experiment.tags.items():
        shared(client.set_experiment_tag, experiment.experiment_id, name, value)
    for run in runs:
        _tag_difference(client, run, runs[0])
    return RunSet(_title(member), key, runs)


def recent_sets(client: "MlflowClient", experiment: "Experiment") -> Iterator[RunSet]:
    """The experiment's sets, that of the latest run first."""
    from mlflow.exceptions import MlflowException

    found = client.search_runs([experiment.experiment_id], max_results=MAX_RUNS)
    for member in one_of_each_set(found):
        try:
            yield refresh(client, experiment, member)
        except MlflowException:  # a user who may only read still gets the views that exist
            if view.VIEW_TAG + _view_key(member) in experiment.tags:
                yield RunSet(_title(member), _view_key(member), [])


def one_of_each_set(runs: Iterable["Run"]) -> list["Run"]:
    ranked = list(filter(_is_ranked, runs))
    # A run of the first release names no table, so a later one with its digest stands in for it.
    with_table = {_grounds(run): run for run in ranked if keys.TABLE in run.data.tags}
    members = (
        run if keys.TABLE in run.data.tags else with_table.get(_grounds(run), run) for run in ranked
    )
    return list({_view_key(run): run for run in members}.values())


def shared(write: Callable[..., object], *arguments: object) -> None:
    """Write a row that jobs share. Of two that insert it at once, MLflow refuses one."""
    from mlflow.exceptions import MlflowException

    try:
        write(*arguments)
    except MlflowException as error:
        if error.error_code != "BAD_REQUEST":
            raise
        write(*arguments)


def _find_set(client: "MlflowClient", experiment_id: str, member: "Run") -> tuple[list["Run"], str]:
    """The set's runs, latest first, and a search that finds them. A search has no "or"."""
    from mlflow.exceptions import MlflowException

    metric, table = member.data.tags["metric"], member.data.tags.get(keys.TABLE)

    def find(search: str, count: int = MAX_RUNS) -> list["Run"]:
        found = client.search_runs([experiment_id], search, max_results=count)
        return [run for run in found if _is_ranked(run) and run.data.tags["metric"] == metric]

    by_table = f"tags.metric = '{metric}' AND tags.`{keys.TABLE}` = '{table}'"
    runs = find(by_table) if table else []
    by_digest = _one_of("datasets.digest", map(_digest, [member, *runs]))
    alike = find(by_digest)
    if all(keys.TABLE in run.data.tags for run in alike):
        return runs, by_table
    search = f"{by_digest} AND tags.metric = '{metric}'"
    try:
        with environment({RETRIES: "0"}):
            find(search, 1)
    except MlflowException:  # MLflow 2 cannot search by dataset and tag at once
        search = _one_of("attributes.run_id", (run.info.run_id for run in alike))
    return alike, search


def _one_of(key: str, values: Iterable[str]) -> str:
    listed = list(dict.fromkeys(values))[:_MAX_LISTED]
    return f"{key} IN ({', '.join(map(repr, sorted(listed)))})"


def _tag_difference(client: "MlflowClient", run: "Run", leader: "Run") -> None:
    if keys.TABLE not in run.data.tags:  # the first release's runs stay as they are
        return
    shown = "leader" if run.info.run_id == leader.info.run_id else _difference(run, leader)
    if run.data.tags.get(keys.VS_LEADER) != shown:
        shared(client.set_tag, run.info.run_id, keys.VS_LEADER, shown)


def _difference(run: "Run", leader: "Run") -> str:
    """With its paired interval if a sweep has worked that out, or else with what limits it."""
    ours, theirs = run.data.tags, leader.data.tags
    spec = text.precision(Estimate(value=_score(leader)))
    behind = _score(run) - _score(leader)
    shown = format(behind, f"+{spec}") if behind else "tied"
    paired = json.loads(ours.get(keys.PAIRED, "{}"))
    if paired.get("leader") == leader.info.run_id:
        interval = text.interval(Estimate(value=None, low=paired["low"], high=paired["high"]), spec)
        return f"{shown} ({interval})" if interval else shown
    if ours.get("positive") != theirs.get("positive", ours.get("positive")):
        return f"{shown} (other positive class)"
    prices = [[each.data.params.get(key) for key in _PRICES] for each in (run, leader)]
    if all(map(any, prices)) and prices[0] != prices[1]:
        return f"{shown} (other costs)"
    same_splits = ours.get("split_fingerprint") == theirs.get("split_fingerprint")
    return shown if same_splits else f"{shown} (other splits)"


def _is_ranked(run: "Run") -> bool:
    metric = run.data.tags.get("metric", "")
    is_ours = keys.JOB in run.data.tags and "'" not in metric
    return is_ours and keys.score_key(metric) in run.data.metrics and bool(_digest(run))


def _score(run: "Run") -> float:
    return run.data.metrics[keys.score_key(run.data.tags["metric"])]


def _digest(run: "Run") -> str:
    datasets = run.inputs.dataset_inputs if run.inputs else []
    return datasets[0].dataset.digest if datasets else ""


def _grounds(run: "Run") -> tuple[str, str]:
    return _digest(run), run.data.tags["metric"]


def _view_key(run: "Run") -> str:
    grounds = f"{run.data.tags.get(keys.TABLE) or _digest(run)} {run.data.tags['metric']}"
    return f"cv-runner-{hashlib.sha256(grounds.encode()).hexdigest()[:10]}"


def _curves(run: "Run") -> dict[str, str]:
    return json.loads(run.data.tags.get(keys.CURVES, "{}"))


def _greater_is_better(run: "Run") -> bool:
    if stated := run.data.tags.get(keys.DIRECTION):
        return json.loads(stated)
    return not _FIRST_RELEASES_ERRORS.fullmatch(run.data.tags["metric"])


def _title(run: "Run") -> str:
    params = run.data.params
    target = f", target {params['dataset.target']}" if "dataset.target" in params else ""
    return f"{params.get('dataset', 'data')}{target}, by {run.data.tags['metric']}"
