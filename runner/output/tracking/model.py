"""The final pipeline as a standard MLflow model, which needs nothing of this package."""

from importlib import metadata
from pathlib import Path
from typing import Any

from runner.data.dataset import Dataset
from runner.output.results.record import JobRecord
from runner.output.tracking.client import own_settings
from runner.output.tracking.ticket import Inputs
from runner.portable import pickling_by_value

_NEEDED = ("scikit-learn", "pandas", "pyarrow", "numpy", "scipy", "cloudpickle")
_OUTPUTS = {bool: "boolean", int: "long", float: "double", str: "string"}


def model_inputs(dataset: Dataset) -> Inputs:
    """MLflow refuses whole numbers for a double and numbers for a string. The pipeline takes
    either, so a column that a reader could type both ways is declared as "any"."""
    reading, sample = dataset.reading, dataset.features.head(1000)
    labels = {
        new: old for old, new in reading["aliases"] if isinstance(old, str) == reading["named"]
    }
    inputs = []
    for name, rule in reading["features"].items():
        kind = "string" if rule["kind"] == "text" else "any"
        if rule["kind"] == "number" and "gaps" not in rule:
            kind = "double" if (sample[name].astype(float) % 1 > 0).any() else "any"
        inputs.append([labels.get(name, name), kind])
    return inputs


def save_model(path: Path, result: JobRecord, inputs: Inputs) -> None:
    with own_settings(), pickling_by_value():
        import mlflow.sklearn

        mlflow.sklearn.save_model(
            result.model,
            str(path),
            serialization_format="cloudpickle",
            signature=_signature(inputs, (result.info.dataset.classes or [0.0])[0]),
            pip_requirements=_requirements(result.model[-1]),  # to infer them takes five seconds
        )


def _signature(inputs: Inputs, label: object) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    columns: list[Any] = [
        ColSpec(AnyType() if kind == "any" else kind, name) for name, kind in inputs
    ]
    return ModelSignature(Schema(columns), Schema([ColSpec(_OUTPUTS[type(label)])]))


def _requirements(estimator: Any) -> list[str]:
    parts = [part for part in (estimator, *estimator.get_params().values()) if hasattr(part, "fit")]
    foreign = {type(part).__module__.partition(".")[0] for part in parts} - {"sklearn"}
    homes = metadata.packages_distributions() if foreign else {}
    names = [*_NEEDED, *(name for module in sorted(foreign) for name in homes.get(module, ()))]
    return [f"{name}=={metadata.version(name)}" for name in dict.fromkeys(names)]
