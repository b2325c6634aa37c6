"""result.json as typed values. docs/outputs.md says what each field means.

A field that is added later has a default, so that the folders of earlier releases still load.
"""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict

from runner import messages

FORMAT = 1


def finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def plain(value: Any) -> Any:
    """The value in the types that strict JSON has; what has no such form becomes text."""
    if isinstance(value, np.ndarray | np.number | np.bool_):
        value = value.tolist()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return str(value)


Number = Annotated[float | None, AfterValidator(finite)]  # None: undefined; JSON has no NaN


class Model(BaseModel):
    """Made from keywords, a dict or any object with the same attributes.

    Unknown keys are kept, so that rewriting a later release's file loses nothing.
    """

    model_config = ConfigDict(frozen=True, extra="allow", from_attributes=True, defer_build=True)

    def replace(self, **fields: Any) -> Self:
        """A copy with other values, which must already have their fields' types."""
        return self.model_copy(update=fields)


class Interval(Model):
    """A value with its 95% interval."""

    value: Number
    low: Number = None
    high: Number = None


class Estimate(Interval):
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


Score = Interval | FoldMean


class NestedMean(FoldMean):
    method: str = ""


class Difference(Interval):
    """One score less another on the same splits."""

    t: Number = None
    p: Number = None
    p_one_sided: Number = None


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
    groups: int | None = None
    test_groups: int | None = None
    events: int | None = None  # rows of the positive class
    test_events: int | None = None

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
    forward: bool = False  # each split predicts later rows from earlier ones
    sizes: list[int] | None = None  # training and validation rows, for a single hold-out


class ModelName(Model):
    name: str
    estimator: str


class Preprocessing(Model):
    """What is done to the columns before a model gets them."""

    scaler: str | None
    imputed: bool = True
    categories: list[str] = ["one_hot"]  # also "native", or "target" for columns of many values
    scaled_target: bool = False


class ModelInfo(ModelName):
    steps: list[str] = []  # the classes of a pipeline's steps
    fixed: dict[str, Any]  # the parameters that the user set for all its candidates
    preprocessing: Preprocessing | None  # None: it gets the table as it is
    distances: list[str] = []  # by which it finds neighbours, if it does
    calibrated: bool = False
    best: int | None = None  # its best candidate
    difference: Difference | None = None  # that candidate less the winner


class MetricInfo(Model):
    name: str
    greater_is_better: bool
    pooled: bool
    method: str

    @property
    def sign(self) -> int:
        """The factor that makes a greater score a better one."""
        return 1 if self.greater_is_better else -1


class Candidate(Model):
    model: str
    folds: int | None
    params: dict[str, Any]
    scores: dict[str, FoldMean]


class NestedFold(Model):
    choice: int
    scores: dict[str, Number]
    inner: list[Number]


class NeverFound(Model):
    """A class of which the winner predicts no row correctly."""

    name: str
    part: str  # "test" or "validation"
    rows: int


class Threshold(Model):
    """The winner predicts the positive class from this score upwards."""

    value: float
    tuned: bool
    metric: str | None  # that it is tuned for
    on_probability: bool  # or else on the decision value


class CurvePoint(Model):
    """The winner among the candidates that were fitted on so many rows."""

    rows: int
    training: Number
    validation: Number
    low: Number
    high: Number
    candidate: int


class Gain(Interval):
    """The last point's validation score less that of an earlier one."""

    since: int  # that point's rows


class Permutation(Model):
    p: float
    count: int
    score: Number  # on the true labels
    chance: Number  # the median of the permutations' scores
    scheme: str  # "rows", "within groups" or "between groups"
    edges: list[float]  # of a histogram of those scores
    counts: list[int]


class Importance(Interval):
    column: str


class ImportanceBasis(Model):
    part: str  # "test" or "validation"
    rows: int
    repeats: int


class Subgroup(Model):
    column: str
    value: str
    part: str  # "test" or "validation"
    rows: int
    scores: dict[str, Estimate]


class Carried(Model):
    """A source column that stands at the end of predictions.csv."""

    name: str  # as it is called there
    role: str  # "id", "group" or "time"
    whole_numbers: bool  # or else text


class SweepInfo(Model):
    keys: list[str]  # the settings in which its jobs differ
    jobs: int | None  # None where a sweeper plugin decides


class Notice(Model):
    code: str
    message: str
    public: str | None = None  # the message without cell values; the first release kept none

    @classmethod
    def of(cls, notice: messages.Notice) -> Self:
        whole = notice.message
        return cls(code=notice.code, message=str(whole), public=messages.public_text(whole))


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
    model: ModelName  # the winner's; before any fit, the first
    models: list[ModelInfo]
    select: str
    notices: list[Notice]
    versions: dict[str, str]
    study: dict[str, Any]
    command: str | None
    sweep: SweepInfo | None = None
    mlflow: MlflowRun | None = None

    @property
    def has_several_models(self) -> bool:
        return len(self.models) > 1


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
    nested: dict[str, NestedMean] | None = None
    nested_folds: list[NestedFold] | None = None
    training: list[Number] | None  # the first metric's
    training_scores: dict[str, list[Number]] | None = None
    training_rows: int | None = None  # how many were sampled for the training scores
    never_found: list[NeverFound] = []
    threshold: Threshold | None = None
    subgroups: list[Subgroup] | None = None
    final: str = "train"  # the rows that the saved model is fitted on, or "all"
    carried: list[Carried] = []
    learning_curve: list[CurvePoint] | None = None
    learning_gain: Gain | None = None
    permutation: Permutation | None = None
    importance: list[Importance] | None = None
    importance_basis: ImportanceBasis | None = None
    candidates: list[Candidate]

    def winners_training(self, metric: str) -> float | None:
        scores = (self.training_scores or {}).get(metric)
        return scores[self.best_index] if scores else None

    def is_dropped(self, candidate: int | None) -> bool:
        """Whether it left a race before the last fold."""
        return candidate is not None and self.candidates[candidate].folds != self.best.folds

    def candidates_of(self, model: ModelName) -> list[int]:
        return [index for index, entry in enumerate(self.candidates) if entry.model == model.name]

    @property
    def metric(self) -> MetricInfo:
        """The metric that picks the winner."""
        return self.metrics[0]

    @property
    def cv(self) -> FoldMean:
        """The winner's validation score on that metric."""
        return self.best.scores[self.metric.name]
