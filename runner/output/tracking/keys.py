"""The names under which a run holds things that are read back. docs/mlflow.md lists them all."""

import re

JOB = "cv_runner.job"
TABLE = "cv_runner.table"  # equal for jobs on the same source and target, whatever columns they use
DIRECTION = "cv_runner.greater_is_better"
CURVES = "cv_runner.curves"  # JSON: each curve's section, and its x axis
PAIRED = "cv_runner.paired"  # JSON: the run of a sweep's leader, and the interval against it
VS_LEADER = "vs_leader"
MAX_TAG_LENGTH = 5000  # MLflow 2's limit

Point = tuple[str, float, int]  # a metric's key, value and step


def valid_key(text: str) -> str:
    return re.sub(r"[^\w.\- ]+", "_", text).strip(". ")[:100] or "_"


def score_key(metric: str) -> str:
    """What runs are ranked by. Every release logs it."""
    return f"best_cv_{valid_key(metric)}"
