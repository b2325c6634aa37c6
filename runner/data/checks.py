"""What a user should know about a table before trusting a score on it."""

from runner.config.schema import Experiment
from runner.data.dataset import Dataset
from runner.data.values import Reader


def inspect(dataset: Dataset, reader: Reader, experiment: Experiment) -> Dataset:
    return dataset
