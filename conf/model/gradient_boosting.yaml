name: gradient_boosting
recipes:
  classification:
    estimator: {_target_: sklearn.ensemble.HistGradientBoostingClassifier}
    grid:
      learning_rate: [0.03, 0.1]
      max_leaf_nodes: [7, 31]
  regression:
    estimator: {_target_: sklearn.ensemble.HistGradientBoostingRegressor}
    grid:
      learning_rate: [0.03, 0.1]
      max_leaf_nodes: [7, 31]
simpler: {learning_rate: lower, max_leaf_nodes: lower, max_depth: lower, max_iter: lower}
