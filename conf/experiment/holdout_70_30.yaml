# @package _global_
# Choose K on one 70:30 split. Every K is scored on the same 30%, and nothing is left for a test:
# the winner's score is a little too good, and another seed may pick another K.
defaults:
  - override /cv: holdout

split: {test: 0, validation: 0.3}
k_grid: 1..25
