"""Links that open MLflow's UI on the runs, ranked. Left alone it opens on a page of traces."""

import json
import shlex
from typing import TYPE_CHECKING, Any

from runner.output.tracking.content import valid_key
from runner.output.tracking.destination import Destination, find_destination

if TYPE_CHECKING:
    from mlflow.entities import RunInfo

# The UI keeps shared views in experiment tags. Their format is its own, so a browser test holds it.
VIEW = "cv-runner"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
_MODE = "workflowType=machine_learning"


def view_state(summary: dict[str, Any]) -> str:
    """A table ranked by this job's first metric."""
    metric = summary["metrics"][0]
    name = valid_key(metric["name"])
    scores = ["best_k", f"best_cv_{name}", f"corrected_{name}", f"test_{name}"]
    columns = [f"metrics.`{key}`" for key in scores] + ["tags.`splits`", "tags.`leader`"]
    state = {
        "selectedColumns": ["attributes.`Dataset`", *columns],
        "orderByKey": f"metrics.`best_cv_{name}`",
        "orderByAsc": not metric["greater_is_better"],
    }
    return json.dumps(state)


def runs_link(site: str, experiment_id: str, ranked: bool = True) -> str:
    view = f"&viewStateShareKey={VIEW}" if ranked else ""
    return f"{site}/#/experiments/{experiment_id}/runs?{_MODE}{view}"


def whereabouts(destination: Destination, run: "RunInfo") -> dict[str, str | None]:
    """The `mlflow` field of result.json. `ui` is the command that the link needs, if any."""
    page = f"#/experiments/{run.experiment_id}/runs/{run.run_id}?{_MODE}"
    command = ["python", "-m", "runner", "ui"]
    if destination.uri != find_destination().uri:
        command.append(f"tracking.uri={destination.uri}")
    return {
        "run_id": run.run_id,
        "experiment_id": run.experiment_id,
        "url": f"{destination.site}/{page}",
        "ui": None if destination.is_server else shlex.join(command),
    }
