"""The validated, frozen form of a job's settings. Defaults stand in conf/, not here."""

import warnings
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from runner.config.passed import Passed
from runner.data.options import ColumnRef, Task
from runner.messages import Notice

Preprocess = Literal["standard", "minmax", "robust", "none", "raw", "given"]
Axes = dict[str, list[Any]]
Price = Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)]
Positive = Annotated[int, Field(ge=1, strict=True)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", arbitrary_types_allowed=True)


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
    group: ColumnRef | Passed | None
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
    column: ColumnRef | None
    splitter: dict[str, Any]


class Recipe(Section):
    """A built-in model's estimator and grid for one kind of job."""

    estimator: dict[str, Any]
    grid: Axes = {}


class ModelConfig(Section):
    name: str | list[Any] = ""  # a list holds names and mappings, as they were given
    estimator: dict[str, Any] = {}  # the user's fixed parameters; `_target_` replaces the recipes
    grid: Axes | list[Axes] = {}  # the user's axes, laid over the recipe's
    recipes: dict[Literal["classification", "regression", "text"], Recipe] = {}
    members: list[Any] = []  # in a model file: other models, of which those that suit are used
    simpler: dict[str, Literal["lower", "higher"]] = {}

    @property
    def is_knn(self) -> bool:
        """Whether this is the built-in kNN, which is what `k_grid` applies to."""
        return self.name == "knn" and "_target_" not in self.estimator


class Member(ModelConfig):
    """One of a job's several models."""

    preprocess: Preprocess | None = None  # None: the job's
    optional: bool = False  # it is left out if it does not suit
    max_rows: int | None = None  # of a table that it suits


class SearchConfig(Section):
    n: Annotated[int, Field(ge=1, le=10_000, strict=True)] | None  # None: the whole grid
    race: bool


class CostConfig(Section):
    fn: Price | None  # None: 1, if the other is set
    fp: Price | None

    @property
    def prices(self) -> tuple[float, float]:
        return 1 if self.fn is None else self.fn, 1 if self.fp is None else self.fp


class PreprocessConfig(Section):
    name: Preprocess
    text: Literal["auto", "counts", "tfidf"]


class ParallelConfig(Section):
    name: Literal["local", "dask"]
    address: str | None


with warnings.catch_warnings(action="ignore"):  # that `register` is also a method of any ABC

    class TrackingConfig(Section):
        name: Literal["mlflow", "none"]
        uri: str | None  # never holds a password: see runner.config.secrets
        experiment: str | None
        model: bool
        predictions: bool
        register: str | None = None


class JobConfig(Section):
    """Everything that one job is told."""

    dataset: DatasetConfig
    split: SplitConfig
    cv: CvConfig
    k_grid: tuple[int, ...] | None  # None: auto
    ties: Literal["share", "random", "first"]
    model: ModelConfig
    search: SearchConfig
    preprocess: PreprocessConfig
    scoring: tuple[str | Passed, ...]  # empty: the task's default
    threshold: float | Literal["tune"] | None
    cost: CostConfig
    subgroups: tuple[ColumnRef, ...]
    final: Literal["train", "all"]
    learning_curve: bool
    permutations: Annotated[int, Field(ge=0, le=100_000, strict=True)]
    importance: bool
    select: Literal["best", "one_se"]
    nested: Annotated[int, Field(ge=0, strict=True)]
    seed: Annotated[int, Field(ge=0, lt=2**32, strict=True)]
    n_jobs: Annotated[int, Field(strict=True)]
    engine: Literal["auto", "refit"]
    parallel: ParallelConfig
    tracking: TrackingConfig
    show: tuple[Literal["folds", "all"], ...]
    report: bool
    output_dir: Path | None  # absolute

    models: tuple[Member, ...] = ()  # if `model` lists several; its own keys are then shared
    typed: frozenset[str] = frozenset()  # dotted keys that the user set for this one job
    given: frozenset[str] = frozenset()  # those on the command line, and not in a study file
    notices: tuple[Notice, ...] = ()  # keys that were set aside
    sweep_keys: tuple[str, ...] = ()  # what the job's sweep varies
    sweep_size: int | None = None  # its number of jobs, unless a sweeper plugin decides that


# Fields of a JobConfig that follow from the settings, and are not settings themselves.
DERIVED = {"models", "typed", "given", "notices", "sweep_keys", "sweep_size"}
