name: logistic
recipes:
  classification:
    estimator: {_target_: sklearn.linear_model.LogisticRegression, max_iter: 1000}
    grid:
      C: [0.01, 0.1, 1.0, 10.0, 100.0]
simpler: {C: lower}
