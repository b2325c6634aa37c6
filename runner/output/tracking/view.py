"""Links that open MLflow's UI on the runs, ranked. Left alone it opens on a page of traces."""

import json
import shlex
from pathlib import Path
from typing import Any
from urllib.parse import quote

from runner.output.results.schema import Summary
from runner.output.tracking.content import places, valid_key
from runner.output.tracking.destination import (
    DEFAULT_EXPERIMENT,
    DEFAULT_STORE,
    Destination,
    find_destination,
)

# The UI keeps shared views in experiment tags. Their format is its own, so a browser test holds it.
VIEW = "cv-runner"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
_SECTION = "Score by K (or by candidate)"
_MAX_SERIES = 8
_COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7f7f7f", "#6a3d9a")
_MODE = "workflowType=machine_learning"


def view_state(summary: Summary) -> str:
    """A table ranked by this job's first metric, and a chart of its curves."""
    metric = summary.metric
    name = valid_key(metric.name)
    title = 8 * len(name)  # pixels
    shown = {
        "metrics.`best_k`": 75,
        f"metrics.`best_cv_{name}`": 85 + title,
        f"metrics.`test_{name}`": 55 + title,
        "tags.`leader`": 75,
        "tags.`splits`": 150,
        "params.`dataset`": 150,
    }
    widths = {"attributes.`Run Name`": 250, "runDateAndNestInfo": 130} | shown
    state = {
        "selectedColumns": list(shown),
        "columnOrder": list(widths),
        "columnWidths": widths,
        "orderByKey": f"metrics.`best_cv_{name}`",
        "orderByAsc": not metric.greater_is_better,
        "compareRunSections": [{"uuid": VIEW, "name": _SECTION, "display": True, "columns": 1}],
        "compareRunCharts": [_chart(summary)],
        "isAccordionReordered": True,  # keeps that section above those that MLflow adds
    }
    return json.dumps(state)


def _chart(summary: Summary) -> dict[str, Any]:
    name = summary.metric.name
    keys = [f"cv/{valid_key(name)}_mean{series}" for series, _ in places(summary)]
    keys = list(dict.fromkeys([f"cv/{valid_key(name)}_mean", *keys]))[:_MAX_SERIES]
    return {
        "uuid": f"{VIEW}-curves",
        "metricSectionId": VIEW,
        "type": "LINE",
        "metricKey": keys[0],
        "selectedMetricKeys": keys,
        "xAxisKey": "step",
        "scaleType": "linear",
        "lineSmoothness": 0,
    }


def color_tags(directory: Path | None) -> dict[str, str]:
    """A colour by the job's number in its sweep. MLflow's own choice often gives two the same."""
    if directory is None or not directory.name.isdecimal():
        return {}
    return {"mlflow.runColor": _COLORS[int(directory.name) % len(_COLORS)]}


def runs_link(site: str, experiment_id: str, ranked: bool = True) -> str:
    view = f"&viewStateShareKey={VIEW}" if ranked else ""
    return f"{site}/#/experiments/{experiment_id}/runs?{_MODE}{view}"


def whereabouts(destination: Destination, experiment_id: str, run_id: str) -> dict[str, str | None]:
    """The `mlflow` field of result.json. `ui` is the command that the link needs, if any."""
    page = f"#/experiments/{experiment_id}/runs/{run_id}?{_MODE}"
    command = ["python", "-m", "runner", "ui"]
    if destination.uri != find_destination(str(DEFAULT_STORE)).uri:
        uri = quote(destination.uri, safe="/: ") if destination.file else destination.uri
        command.append(f"tracking.uri={uri}")
    if destination.experiment != DEFAULT_EXPERIMENT:
        command.append(f"tracking.experiment={destination.experiment}")
    return {
        "run_id": run_id,
        "experiment_id": experiment_id,
        "url": f"{destination.site}/{page}",
        "ui": None if destination.is_server else shlex.join(command),
    }
