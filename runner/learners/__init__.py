"""A learner is an estimator with its preprocessing, its grid and its traits."""
