# @package _global_
# Keep 20% for the test and cut the rest into 4 folds. Each round is a 60:20:20 split, but every
# training row takes a turn at validating.
defaults:
  - override /split: 80-20
  - override /cv: kfold

cv: {n_splits: 4}
k_grid: 1..25
