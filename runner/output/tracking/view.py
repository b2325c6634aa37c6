"""Links into MLflow's UI, and the saved views behind them. Left alone it opens on no runs."""

import hashlib
import json
import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from runner.messages import InputError
from runner.output.results.schema import MlflowRun
from runner.output.results.text import command_line
from runner.output.tracking import keys
from runner.output.tracking.destination import DEFAULT_EXPERIMENT, Destination

HOST = "127.0.0.1"
UI_PORT = 5000
# The UI keeps shared views in experiment tags. Their format is its own, so browser tests hold it.
VIEW_TAG = "mlflow.sharedViewState."
# MLflow 3.8 drops a link's view while it works out what kind of experiment this is.
KIND_TAG, KIND = "mlflow.experimentKind", "custom_model_development"
MAX_CHARTS = 6
_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f7f7f", "#6a3d9a")
_MODE = "workflowType=machine_learning"
_SECTION = "Validation curves"
# An older server takes a view as its whole state, and shows an error if parts are missing.
_REQUIRED = {
    **{"startTime": "ALL", "lifecycleFilter": "Active", "modelVersionFilter": "All Runs"},
    **{"datasetsFilter": [], "runsExpanded": {}, "runsPinned": [], "runsHidden": []},
    **{"runsVisibilityMap": {}, "runsHiddenMode": "FIRST_10_RUNS", "hideEmptyCharts": True},
    **{"groupBy": None, "groupsExpanded": {}, "chartsSearchFilter": ""},
    "globalLineChartConfig": {"xAxisKey": "step", "lineSmoothness": 0},
}


def view_state(
    search: str,
    metric: str,
    greater_is_better: bool,
    curves: Mapping[str, str],
    with_first_release: bool,
) -> str:
    """A table of the runs that `search` finds, ranked, and a chart for each of their `curves`."""
    name, score = keys.valid_key(metric), f"metrics.`{keys.score_key(metric)}`"
    title = 8 * len(name)  # pixels
    shown = {score: 85 + title, "tags.`winner`": 140, "tags.`interval`": 130}
    shown |= {f"tags.`{keys.VS_LEADER}`": 210, f"metrics.`test_{name}`": 55 + title}
    shown |= {"metrics.`best_k`": 75} if "by_k" in curves else {}
    shown |= {"tags.`best_params`": 160} if with_first_release else {}  # which names no winner
    widths = {"attributes.`Run Name`": 250, "runDateAndNestInfo": 130} | shown
    state = _REQUIRED | {
        "searchFilter": search,
        "selectedColumns": list(shown),
        "columnOrder": list(widths),
        "columnWidths": widths,
        "orderByKey": score,
        "orderByAsc": not greater_is_better,
        "compareRunSections": [{"uuid": "curves", "name": _SECTION, "display": True, "columns": 1}],
        "compareRunCharts": [_chart(name, *curve) for curve in list(curves.items())[:MAX_CHARTS]],
        "isAccordionReordered": True,  # keeps that section above those that MLflow adds
    }
    return json.dumps(state, separators=(",", ":"))


def _chart(metric: str, section: str, axis: str) -> dict[str, Any]:
    key = f"{section}/{metric}_mean"
    chart = {
        **{"uuid": f"curve-{section}", "metricSectionId": "curves", "type": "LINE"},
        **{"metricKey": key, "selectedMetricKeys": [key], "scaleType": "linear"},
        **{"lineSmoothness": 0, "xAxisKey": "step", "useGlobalXaxisKey": False},
    }
    if axis == "step":
        return chart
    along = {"selectedXAxisMetricKey": f"{section}/value", "xAxisScaleType": axis}
    return chart | along | {"xAxisKey": "metric"}


def color_tags(directory: Path | None) -> dict[str, str]:
    """A colour by the job's number in its sweep. MLflow's own choice often gives two the same."""
    if directory is None or not directory.name.isdecimal():
        return {}
    return {"mlflow.runColor": _COLORS[int(directory.name) % len(_COLORS)]}


def runs_link(destination: Destination, experiment_id: str, view: str | None = None) -> str:
    shared = f"&viewStateShareKey={view}" if view else ""
    return f"{_root(destination)}/experiments/{experiment_id}/runs?{_MODE}{shared}"


def whereabouts(destination: Destination, experiment_id: str, run_id: str) -> MlflowRun:
    """The `mlflow` field of result.json. `ui` is the command that the link needs, if any."""
    command = ["python", "-m", "runner", "ui"]
    if not destination.is_default:
        uri = quote(destination.uri, safe="/:\\ ") if destination.file else destination.uri
        command.append(f"tracking.uri={uri}")
    if destination.experiment != DEFAULT_EXPERIMENT:
        command.append(f"tracking.experiment={destination.experiment}")
    return MlflowRun(
        run_id=run_id,
        experiment_id=experiment_id,
        url=f"{_root(destination)}/experiments/{experiment_id}/runs/{run_id}?{_MODE}",
        ui=None if has_own_ui(destination) else command_line(command),
    )


def has_own_ui(destination: Destination) -> bool:
    return destination.is_server or destination.is_databricks


def claim_port(destination: Destination, asked: int | None) -> int:
    """A free port for this store's UI. It is noted, so that the links of later jobs lead to it."""
    for port in (asked,) if asked is not None else (_noted_port(destination) or UI_PORT, 0):
        with suppress(OSError, OverflowError), socket.create_server((HOST, port)) as probe:
            free = probe.getsockname()[1]
            break
    else:
        raise InputError(f"Port {asked} is not free. Choose another with --port.")
    if free != (_noted_port(destination) or UI_PORT):
        with suppress(OSError):
            _port_file(destination).parent.mkdir(exist_ok=True)
            _port_file(destination).write_text(str(free))
    return free


def _root(destination: Destination) -> str:
    if destination.is_databricks:
        from mlflow.utils.databricks_utils import get_databricks_host_creds

        return f"{get_databricks_host_creds(destination.uri).host.rstrip('/')}/ml"
    if destination.is_server:
        return f"{destination.uri.partition('?')[0].rstrip('/')}/#"
    return f"http://{HOST}:{_noted_port(destination) or UI_PORT}/#"


def _noted_port(destination: Destination) -> int | None:
    with suppress(OSError, ValueError):
        return int(_port_file(destination).read_text())
    return None


def _port_file(destination: Destination) -> Path:
    digest = hashlib.sha256(destination.uri.encode()).hexdigest()[:8]
    name = destination.file.name if destination.file else digest
    return destination.artifacts.with_name(f".{name}.port")
