name: ridge
recipes:
  regression:
    estimator: {_target_: sklearn.linear_model.Ridge}
    grid:
      alpha: [0.01, 0.1, 1.0, 10.0, 100.0]
simpler: {alpha: higher}
