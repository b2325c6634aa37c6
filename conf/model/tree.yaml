name: tree
recipes:
  classification:
    estimator: {_target_: sklearn.tree.DecisionTreeClassifier}
    grid:
      max_depth: [2, 4, 6, 10, null]
  regression:
    estimator: {_target_: sklearn.tree.DecisionTreeRegressor}
    grid:
      max_depth: [2, 4, 6, 10, null]
simpler: {max_depth: lower, max_leaf_nodes: lower, min_samples_leaf: higher, ccp_alpha: higher}
