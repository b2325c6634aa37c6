name: gradient_boosting
recipes: # the folds choose the number of rounds, so no rows are set aside to stop early
  classification:
    estimator: {_target_: sklearn.ensemble.HistGradientBoostingClassifier, early_stopping: false}
    grid: &grid
      max_leaf_nodes: [7, 31]
      max_iter: [10, 25, 50, 100, 200]
  regression:
    estimator: {_target_: sklearn.ensemble.HistGradientBoostingRegressor, early_stopping: false}
    grid: *grid
simpler: {max_leaf_nodes: lower, max_depth: lower, max_iter: lower, learning_rate: lower}
