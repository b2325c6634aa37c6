"""The validated, frozen form of a job's settings. Defaults stand in conf/, not here."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from runner.data.options import ColumnRef, Task
from runner.messages import Notice

Scaler = Literal["standard", "minmax", "robust", "none"]
Positive = Annotated[int, Field(ge=1, strict=True)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class DatasetConfig(Section):
    name: str
    path: Path | None
    test_path: Path | None
    target: ColumnRef | None
    task: Literal["auto", Task]
    positive: str | None
    features: tuple[ColumnRef, ...] | None
    drop: tuple[ColumnRef, ...]
    categorical: tuple[ColumnRef, ...]
    text: tuple[ColumnRef, ...]
    group: ColumnRef | None
    time: tuple[ColumnRef, ...]  # one column, or a date column and a time-of-day column
    duplicates: Literal["auto", "keep", "group", "drop"]
    sep: str | None
    decimal: Literal[".", ","] | None
    header: bool | None
    encoding: str | None
    na_values: tuple[str, ...]
    sheet: str | int | None
    date_format: str | None


class SplitConfig(Section):
    name: str
    test: int | float | None  # a row count or a share of all rows; None under split=auto
    validation: int | float | None
    stratify: bool


class CvConfig(Section):
    name: Literal[
        "auto", "holdout", "kfold", "stratified_kfold", "shuffle", "loo", "lpo", "time_series"
    ]
    n_splits: Positive
    repeats: Positive
    shuffle: bool
    p: Positive
    max_splits: Positive
    gap: int | str  # a count of time points or a duration
    window: int | str | None


class Recipe(Section):
    """A built-in model's estimator and grid for one kind of job."""

    estimator: dict[str, Any]
    grid: dict[str, list[Any]]


class ModelConfig(Section):
    name: str
    estimator: dict[str, Any]  # the user's fixed parameters; `_target_` replaces the recipes
    grid: dict[str, list[Any]]  # the user's axes, laid over the recipe's
    recipes: dict[Literal["classification", "regression", "text"], Recipe]
    simpler: dict[str, Literal["lower", "higher"]]

    @property
    def is_knn(self) -> bool:
        """Whether this is the built-in kNN, which is what `k_grid` and `ties` apply to."""
        return self.name == "knn" and "_target_" not in self.estimator


class PreprocessConfig(Section):
    name: Scaler
    text: Literal["auto", "counts", "tfidf"]


class ParallelConfig(Section):
    name: Literal["local", "dask"]
    address: str | None


class TrackingConfig(Section):
    name: Literal["mlflow", "none"]
    uri: str | None  # never holds a password: see runner.config.secrets
    experiment: str | None
    model: bool
    predictions: bool


class JobConfig(Section):
    """Everything that one job is told."""

    dataset: DatasetConfig
    split: SplitConfig
    cv: CvConfig
    k_grid: tuple[int, ...] | None  # None: auto
    ties: Literal["random", "first"]
    model: ModelConfig
    preprocess: PreprocessConfig
    scoring: tuple[str, ...]  # empty: the task's default
    select: Literal["best", "one_se"]
    nested: Annotated[int, Field(ge=0, strict=True)]
    seed: Annotated[int, Field(ge=0, lt=2**32, strict=True)]
    n_jobs: int
    engine: Literal["auto", "refit"]
    parallel: ParallelConfig
    tracking: TrackingConfig
    report: bool
    output_dir: Path | None  # absolute

    typed: frozenset[str] = frozenset()  # dotted keys that the user set for this one job
    notices: tuple[Notice, ...] = ()  # keys that were set aside
