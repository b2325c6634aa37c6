# @package _global_
# The textbook's breast-cancer listing, first half: K = 5, unscaled, on one plain 75:25 split.
# The test accuracy is 128/143 = 0.895.
defaults:
  - override /preprocess: none

split: {test: 0.25, stratify: false}
k_grid: 5
seed: 4
