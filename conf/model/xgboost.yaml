name: xgboost
recipes:
  classification:
    estimator: {_target_: xgboost.XGBClassifier, learning_rate: 0.05}
    grid: &grid
      max_depth: [3, 6]
      n_estimators: [25, 50, 100, 200, 400]
  regression:
    estimator: {_target_: xgboost.XGBRegressor, learning_rate: 0.05}
    grid: *grid
simpler: {max_depth: lower, n_estimators: lower, learning_rate: lower}
