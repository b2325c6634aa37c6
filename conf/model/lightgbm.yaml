name: lightgbm
recipes:
  classification:
    estimator: {_target_: lightgbm.LGBMClassifier, learning_rate: 0.05}
    grid: &grid
      num_leaves: [7, 31]
      n_estimators: [25, 50, 100, 200, 400]
  regression:
    estimator: {_target_: lightgbm.LGBMRegressor, learning_rate: 0.05}
    grid: *grid
simpler: {num_leaves: lower, max_depth: lower, n_estimators: lower, learning_rate: lower}
