"""The names and numbers of a job, as they read in a sentence or on a plot."""

from dataclasses import dataclass
from typing import Any

from runner.output.results import text
from runner.output.results.schema import Estimate, Summary

_MODELS = {
    "KNeighborsClassifier": "k-nearest neighbours",
    "KNeighborsRegressor": "k-nearest neighbours",
    "GaussianNB": "Gaussian naive Bayes",
    "MultinomialNB": "multinomial naive Bayes",
    "LogisticRegression": "logistic regression",
    "LinearRegression": "linear regression",
    "Ridge": "ridge regression",
    "SVC": "a support vector machine",
    "SVR": "support vector regression",
    "DecisionTreeClassifier": "a decision tree",
    "DecisionTreeRegressor": "a decision tree",
    "RandomForestClassifier": "a random forest",
    "RandomForestRegressor": "a random forest",
    "HistGradientBoostingClassifier": "gradient boosting",
    "HistGradientBoostingRegressor": "gradient boosting",
    "Pipeline": "a pipeline",
}
_CAPITALS = ("auc", "f1", "mae", "mape", "mcc", "mse", "r2", "rmse", "roc")
_OF_ONE_CLASS = (
    *("precision", "recall", "specificity", "f1", "jaccard"),
    *("roc_auc", "average_precision"),
)


@dataclass(frozen=True)
class Score:
    """One estimate of one metric, with its 95% interval."""

    value: float
    low: float | None
    high: float | None

    @property
    def ends(self) -> tuple[float, float]:
        low, high = (self.value if end is None else end for end in (self.low, self.high))
        return low, high

    def interval(self, spec: str) -> str:
        return text.interval(Estimate(**vars(self)), spec)

    def in_full(self, spec: str, note: str = "") -> str:
        interval = self.interval(spec)
        return f"{self.value:{spec}}" + (f" (95% interval {interval}{note})" if interval else "")


def score(entry: Any) -> Score | None:
    """From any of result.json's forms of an estimate."""
    if isinstance(entry, dict):
        entry = Estimate.model_validate({"value": entry.get("mean")} | entry)
    if entry is None or entry.value is None:
        return None
    return Score(entry.value, entry.low, entry.high)


def estimates(summary: Summary, metric: str | None = None) -> dict[str, Score]:
    """Those that the job has of a metric, by default the one that picks the winner."""
    metric = metric or summary.metric.name
    kinds = {kind: getattr(summary, kind) for kind in ("test", "nested", "corrected")}
    kinds |= {"cv": summary.best.scores, "baseline": summary.baseline}
    found = {kind: score((scores or {}).get(metric)) for kind, scores in kinds.items()}
    return {kind: one for kind, one in found.items() if one is not None}


def precision(summary: Summary, metric: str | None = None) -> str:
    return text.precision(summary.best.scores[metric or summary.metric.name])


def label(value: object, length: int = 60) -> str:
    """The user's own text, short enough to fit and free of control characters."""
    return text.harmless(text.clipped(value, length))


def capital(sentence: str) -> str:
    return sentence[:1].upper() + sentence[1:]


def listed(clauses: list[str]) -> str:
    return ", and ".join(filter(None, [", ".join(clauses[:-1]), *clauses[-1:]]))


def setting(params: dict[str, Any]) -> str:
    return ", ".join(f"{text.param_title(key)} = {label(value)}" for key, value in params.items())


def model_name(summary: Summary) -> str:
    estimator = summary.model.estimator
    return _MODELS.get(estimator, estimator)


def metric_name(summary: Summary, name: str | None = None) -> str:
    """By default that of the metric that picks the winner."""
    name = name or summary.metric.name
    averaged = len(summary.dataset.classes or ()) > 2 and name in _OF_ONE_CLASS
    parts = f"{name}_macro".split("_") if averaged else name.split("_")
    parts.sort(key=lambda part: part not in ("macro", "micro", "weighted"))
    return " ".join(part.upper() if part in _CAPITALS else part for part in parts)


def feature_count(summary: Summary) -> str:
    """Each number of a vector column counts."""
    rules = summary.dataset.reading["features"].values()
    return text.counted(sum(rule.get("size", 1) for rule in rules), "feature")


def class_names(summary: Summary) -> list[str]:
    return [label(name) for name in summary.dataset.class_names or ()]


def positive_name(summary: Summary) -> str:
    return label(summary.dataset.positive_name)


def baseline_name(summary: Summary) -> str:
    if summary.task == "regression":
        return "always predicting the mean"
    return "guessing from class frequencies alone"


def is_forward(summary: Summary) -> bool:
    timed = any(column.role == "time" for column in summary.dataset.columns)
    return timed or summary.splits.strategy == "time_series"


def axes(summary: Summary) -> dict[str, list[Any]]:
    """Each parameter's different values, in grid order."""
    found: dict[str, dict[str, Any]] = {}
    for entry in summary.candidates:
        for key, value in entry.params.items():
            found.setdefault(key, {})[repr(value)] = value
    return {key: list(values.values()) for key, values in found.items()}
