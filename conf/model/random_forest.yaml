name: random_forest
recipes:
  classification:
    estimator: {_target_: sklearn.ensemble.RandomForestClassifier}
    grid:
      min_samples_leaf: [1, 3, 10]
  regression:
    estimator: {_target_: sklearn.ensemble.RandomForestRegressor}
    grid:
      min_samples_leaf: [1, 3, 10]
simpler: {min_samples_leaf: higher, max_depth: lower, n_estimators: lower}
