"""For classifiers that want their classes numbered."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.utils.metaestimators import available_if


class EncodedLabelsClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):
    """Fits a classifier on classes numbered from 0, and answers in the original labels.

    Parameters
    ----------
    estimator : classifier
        Labels in its `class_weight` or `pos_label` are the original ones.
    positive : label, optional
        The one of two classes that becomes class 1. Otherwise they keep their order.

    Attributes
    ----------
    estimator_ : classifier
        Fitted on the numbers.
    classes_ : ndarray
        The labels, sorted. Probabilities come in this order.
    """

    def __init__(self, estimator: Any, positive: Any = None) -> None:
        self.estimator = estimator
        self.positive = positive

    def fit(self, X: Any, y: Any) -> Self:
        codes = self.encode(y)
        self.estimator_.fit(X, codes)
        return self

    def encode(self, y: Any) -> np.ndarray:
        """The labels' numbers. It sets the attributes, but leaves `estimator_` unfitted."""
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.step_ = -1 if len(self.classes_) == 2 and self.classes_[0] == self.positive else 1
        numbers = {label: n for n, label in enumerate(self.classes_[:: self.step_].tolist())}
        estimator = clone(self.estimator)
        for key, value in estimator.get_params().items():
            if key.endswith("class_weight") and isinstance(value, dict):
                weights = {numbers[label]: value[label] for label in value if label in numbers}
                estimator.set_params(**{key: weights})
            elif key.endswith("pos_label") and value is not None:
                estimator.set_params(**{key: numbers[value]})
        self.estimator_ = estimator
        return codes if self.step_ == 1 else 1 - codes

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[:: self.step_][np.ravel(self.estimator_.predict(X)).astype(int)]

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self.estimator_.predict_proba(X)[:, :: self.step_]

    @available_if(lambda self: hasattr(self.estimator, "decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self.step_ * self.estimator_.decision_function(X)
