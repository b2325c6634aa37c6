"""result.json as typed values. docs/outputs.md says what each field means.

A field that is added later has a default, so that the folders of earlier releases still load.
"""

import math
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict

from runner import messages

FORMAT = 1


def finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


Number = Annotated[float | None, AfterValidator(finite)]  # None: undefined; JSON has no NaN


class Model(BaseModel):
    """Made from keywords, a dict or any object with the same attributes.

    Unknown keys are kept, so that rewriting a later release's file loses nothing.
    """

    model_config = ConfigDict(frozen=True, extra="allow", from_attributes=True, defer_build=True)

    def replace(self, **fields: Any) -> Self:
        """A copy with other values, which must already have their fields' types."""
        return self.model_copy(update=fields)


class Estimate(Model):
    """A score with its 95% interval."""

    value: Number
    low: Number = None
    high: Number = None
    method: str = ""


class FoldMean(Model):
    """A score over the validation folds, with its 95% interval."""

    mean: Number
    std: Number = None
    low: Number = None
    high: Number = None

    @property
    def value(self) -> float | None:
        return self.mean


class NestedMean(FoldMean):
    method: str = ""


class Difference(Model):
    """One score less another on the same splits."""

    value: Number
    low: Number = None
    high: Number = None
    t: Number = None
    p: Number = None
    p_one_sided: Number = None


Score = Estimate | FoldMean | Difference  # each has `value`, `low` and `high`


class Column(Model):
    name: str
    role: str
    reason: str | None
    missing: int


class DatasetInfo(Model):
    name: str
    digest: str
    origin: str
    target: str
    classes: list[Any] | None
    class_names: list[str] | None
    positive: Any
    grouped_by: str | None
    columns: list[Column]
    reading: dict[str, Any]

    @property
    def positive_name(self) -> str | None:
        if self.positive is None or not self.classes or not self.class_names:
            return None
        return self.class_names[self.classes.index(self.positive)]


class Rows(Model):
    total: int
    train: int
    test: int


class SplitsInfo(Model):
    strategy: str
    description: str
    fingerprint: str
    scored: int
    leave_p: int | None


class ModelInfo(Model):
    name: str
    estimator: str


class MetricInfo(Model):
    name: str
    greater_is_better: bool
    pooled: bool
    method: str


class Candidate(Model):
    params: dict[str, Any]
    scores: dict[str, FoldMean]


class NestedFold(Model):
    choice: int
    scores: dict[str, Number]
    inner: list[Number]


class Notice(Model):
    code: str
    message: str
    public: str | None = None  # the message without cell values; the first release kept none

    @classmethod
    def of(cls, notice: messages.Notice) -> Self:
        whole = notice.message
        return cls(code=notice.code, message=whole, public=messages.public_text(whole))


class MlflowRun(Model):
    run_id: str
    experiment_id: str
    url: str
    ui: str | None


class Setup(Model):
    """The fields that are known before any fit."""

    format: int = FORMAT
    task: str
    dataset: DatasetInfo
    rows: Rows
    features: list[str]
    n_splits: int | None
    splits: SplitsInfo
    model: ModelInfo
    select: str
    notices: list[Notice]
    versions: dict[str, str]
    study: dict[str, Any]
    command: str | None
    mlflow: MlflowRun | None = None


class Summary(Setup):
    """All of result.json. Dictionaries of scores are keyed by the metric's name."""

    engine: str
    metrics: list[MetricInfo]
    best: Candidate
    best_index: int
    level_with_best: list[int]
    test: dict[str, Estimate] | None
    corrected: dict[str, Estimate] | None
    baseline: dict[str, Estimate] | None
    against_baseline: Difference | None
    nested: dict[str, NestedMean] | None
    nested_folds: list[NestedFold] | None
    training: list[Number] | None
    candidates: list[Candidate]

    @property
    def metric(self) -> MetricInfo:
        """The metric that picks the winner."""
        return self.metrics[0]

    @property
    def cv(self) -> FoldMean:
        """The winner's validation score on that metric."""
        return self.best.scores[self.metric.name]
