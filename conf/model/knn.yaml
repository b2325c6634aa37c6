name: knn # K comes from k_grid
recipes:
  classification:
    estimator: {_target_: sklearn.neighbors.KNeighborsClassifier}
    grid: {}
  regression:
    estimator: {_target_: sklearn.neighbors.KNeighborsRegressor}
    grid: {}
simpler: {n_neighbors: higher}
