# @package _global_
# Cross-validation also measures a model that has nothing to choose: Gaussian naive Bayes, 3 folds.
defaults:
  - override /cv: kfold
  - override /model: naive_bayes

cv: {n_splits: 3}
model:
  estimator: {var_smoothing: 1.0e-9}
