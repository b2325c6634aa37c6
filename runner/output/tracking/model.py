"""The final pipeline as a standard MLflow model, which needs nothing of this package."""

import logging
import pickle
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from runner.data.dataset import Dataset
from runner.output.results.record import JobRecord
from runner.output.tracking.client import own_settings
from runner.output.tracking.ticket import Inputs
from runner.portable import dump_model, pickling_by_value

_NEEDED = ("scikit-learn", "pandas", "pyarrow", "numpy", "scipy", "cloudpickle")
_AS_GIVEN = "given"  # an array or a list, which MLflow must not turn into a table
_OPTIONAL = "optional"  # a column that only the user's own model takes, in a job of several
_PICKLE = "model.pkl"
_OUTPUTS = {bool: "boolean", int: "long", float: "double", str: "string"}


def model_inputs(dataset: Dataset) -> Inputs:
    """MLflow refuses whole numbers for a double and numbers for a string. The pipeline takes
    either, so a column that a reader could type both ways is declared as "any"."""
    if dataset.given is not None and not isinstance(dataset.given, pd.DataFrame):
        return [["X", _AS_GIVEN]]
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
    return inputs + [[labels.get(name, name), _OPTIONAL] for name in reading.get("as_given", ())]


def save_model(path: Path, result: JobRecord, inputs: Inputs) -> None:
    """Both as a pyfunc model, which can also give probabilities, and as a scikit-learn one."""
    model, classes = result.model, result.info.dataset.classes
    with own_settings(), TemporaryDirectory() as scratch:
        import mlflow.pyfunc
        import mlflow.sklearn
        from mlflow.models import Model

        # MLflow's own wrapper for scikit-learn takes no parameters.
        about = Model().add_flavor(
            mlflow.sklearn.FLAVOR_NAME,
            pickled_model=f"artifacts/{_PICKLE}",
            sklearn_version=metadata.version("scikit-learn"),
            serialization_format="cloudpickle",
            code=None,
        )
        dump_model(model, Path(scratch, _PICKLE))
        logging.getLogger("mlflow").setLevel(logging.ERROR)  # it warns of every pickle
        with pickling_by_value():
            mlflow.pyfunc.save_model(
                str(path),
                mlflow_model=about,
                python_model=_wrapper(),
                artifacts={"pipeline": str(Path(scratch, _PICKLE))},
                signature=_signature(inputs, classes),
                pip_requirements=_requirements(model),  # to infer them takes five seconds
            )


def _wrapper() -> Any:
    from mlflow.pyfunc import PythonModel

    class FinalModel(PythonModel):
        def load_context(self, context: Any) -> None:
            self.pipeline = pickle.loads(Path(context.artifacts["pipeline"]).read_bytes())

        def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> Any:
            if not (params or {}).get("probabilities"):
                return self.pipeline.predict(model_input)
            if not hasattr(self.pipeline, "predict_proba"):
                raise ValueError(
                    "This model gives no probabilities. Run its job with scoring=log_loss, "
                    "which calibrates it."
                )
            columns = [f"probability_{label}" for label in self.pipeline.classes_]
            return pd.DataFrame(self.pipeline.predict_proba(model_input), columns=columns)

    return FinalModel()


def _signature(inputs: Inputs, classes: list[Any] | None) -> Any:
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

    parts: dict[str, Any] = {"outputs": Schema([ColSpec(_OUTPUTS[type((classes or [0.0])[0])])])}
    if inputs[0][1] != _AS_GIVEN:
        columns = (
            ColSpec(AnyType() if kind in ("any", _OPTIONAL) else kind, name, kind != _OPTIONAL)
            for name, kind in inputs
        )
        parts["inputs"] = Schema(list(columns))
    if classes is not None:
        parts["params"] = ParamSchema([ParamSpec("probabilities", "boolean", False)])
    return ModelSignature(**parts)


def _requirements(model: Any) -> list[str]:
    parts = [part for part in (model, *model.get_params().values()) if hasattr(part, "fit")]
    foreign = {type(part).__module__.partition(".")[0] for part in parts} - {"sklearn", "runner"}
    homes = metadata.packages_distributions() if foreign else {}
    names = [*_NEEDED, *(name for module in sorted(foreign) for name in homes.get(module, ()))]
    return [f"{name}=={metadata.version(name)}" for name in dict.fromkeys(names)]
