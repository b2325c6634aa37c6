# @package _global_
# Train on 60%, choose K on 20%, and score the choice once on the last 20%.
defaults:
  - override /split: 60-20-20
  - override /cv: holdout

k_grid: 1..25
