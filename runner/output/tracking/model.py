"""The final pipeline as a standard MLflow model."""

from typing import TYPE_CHECKING

from runner.output.result import Result

if TYPE_CHECKING:
    from mlflow import MlflowClient


def log_model(client: "MlflowClient", run_id: str, result: Result) -> None:
    pass
