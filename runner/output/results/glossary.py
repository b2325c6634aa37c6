"""What metrics and estimators are called in a sentence, and what each metric means."""

import re

from runner.output.results.schema import ModelName, Summary

_ESTIMATORS = {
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
    "LGBMClassifier": "LightGBM",
    "LGBMRegressor": "LightGBM",
    "XGBClassifier": "XGBoost",
    "XGBRegressor": "XGBoost",
    "Pipeline": "a pipeline",
}
_CAPITALS = ("auc", "f1", "f2", "mae", "mape", "mcc", "mse", "npv", "ppv", "r2", "rmse", "roc")
_AVERAGES = {
    "macro": "averaged over the classes",
    "weighted": "averaged over the classes by their sizes",
    "micro": "counted over all classes at once",
}
_PRECISION = "the share of the rows predicted as {one} that really are"
_RECALL = "the share of the rows of {one} that are found"

# With more than two classes these are macro averages.
_OF_ONE_CLASS = {
    "precision": _PRECISION,
    "ppv": _PRECISION,
    "recall": _RECALL,
    "sensitivity": _RECALL,
    "specificity": "the share of the rows outside {one} that are predicted so",
    "npv": "the share of the rows predicted as outside {one} that really are",
    "f1": "the harmonic mean of precision and recall for {one}",
    "f2": "a mean of precision and recall for {one} in which recall counts more",
    "jaccard": "the overlap between the rows of {one} and the rows predicted as such",
    "roc_auc": "the chance that a row of {one} is ranked above another row, 0.5 for guessing",
    "average_precision": "the precision for {one} averaged over all levels of recall",
}
_MEANINGS = _OF_ONE_CLASS | {
    "accuracy": "the share of rows whose class is predicted correctly",
    "error": "the share of rows whose class is predicted wrongly",
    "balanced_accuracy": "the share of each class that is found, averaged over the classes",
    "mcc": "the correlation between predicted and actual classes, 0 for guessing",
    "kappa": "the agreement with the actual classes beyond chance, 0 for guessing",
    "cost": "the price of the errors for each row",
    "log_loss": "the mean negative logarithm of the probability given to the actual class",
    "brier": "the mean squared error of the predicted probabilities",
    "top_k_accuracy": "the share of rows whose class is among the two ranked highest",
    "rmse": "the root of the mean squared error, in the target's unit",
    "mse": "the mean squared error, in the target's unit squared",
    "mae": "the mean size of the errors, in the target's unit",
    "mape": "the mean size of the errors as a share of the actual value",
    "r2": "the share of the target's variance that is explained, 0 for predicting the mean",
    "explained_variance": "the share of the target's variance that is explained, ignoring bias",
    "median_absolute_error": "the median size of the errors, in the target's unit",
    "max_error": "the size of the largest error, in the target's unit",
    "mean_squared_log_error": "the mean squared error of the target's logarithm",
    "root_mean_squared_log_error": "the root of the mean squared error of the target's logarithm",
}


def model_name(summary: Summary, model: ModelName) -> str:
    """With its own name too, where another of the job's models would read the same."""
    name = _ESTIMATORS.get(model.estimator, model.estimator)
    alike = sum(other.estimator == model.estimator for other in summary.models)
    return f"{name} “{model.name}”" if alike > 1 else name


def metric_name(summary: Summary, name: str | None = None) -> str:
    """By default that of the metric that picks the winner."""
    base, average = _parts(summary, name or summary.metric.name)
    parts = [*filter(None, [average]), *base.split("_")]
    return " ".join(part.upper() if part in _CAPITALS else part for part in parts)


def metric_meaning(summary: Summary, name: str | None = None) -> str:
    """A clause that can follow the metric's name and "is"."""
    metric = next(each for each in summary.metrics if name in (None, each.name))
    base, average = _parts(summary, metric.name)
    meaning = _MEANINGS.get(re.sub("_ov[ro]$", "", base), "the value of the scorer of that name")
    is_binary = summary.dataset.positive is not None and not average
    one = "the positive class" if is_binary else "a class"
    meaning = meaning.format(one=one) + (f", {_AVERAGES[average]}" if average else "")
    return f"{meaning}; {'higher' if metric.greater_is_better else 'lower'} is better"


def _parts(summary: Summary, name: str) -> tuple[str, str | None]:
    """A metric's name without its kind of average, and that kind."""
    base, _, suffix = name.rpartition("_")
    if suffix in _AVERAGES:
        return base, suffix
    many = len(summary.dataset.classes or ()) > 2
    return name, "macro" if many and name in _OF_ONE_CLASS else None
