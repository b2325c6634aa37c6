"""The naive Bayes engine's entrance."""

from runner.engines.answers import collect
from runner.engines.naive_bayes import gaussian, multinomial
from runner.engines.predictions import Predictions
from runner.engines.problem import Problem
from runner.parallel.workers import Workers

NAME = "naive_bayes"
AGREES_WITH_ESTIMATOR = True  # its probabilities are scikit-learn's, to rounding
SHARES_FOLDS = True


def supports(problem: Problem) -> bool:
    has_classes = problem.dataset.classes is not None
    return has_classes and (gaussian.supports(problem) or multinomial.supports(problem))


def predict(problem: Problem, workers: Workers) -> Predictions:
    kind = gaussian if gaussian.supports(problem) else multinomial
    answers = kind.predict(problem, workers)
    return collect(problem, workers, answers, "one set of sums by class for all folds")
