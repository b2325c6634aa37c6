name: naive_bayes
recipes:
  classification:
    estimator: {_target_: sklearn.naive_bayes.GaussianNB}
    grid:
      var_smoothing: [1.0e-9, 1.0e-6, 1.0e-3]
  text:
    estimator: {_target_: sklearn.naive_bayes.MultinomialNB}
    grid:
      alpha: [0.01, 0.1, 1.0, 10.0]
simpler: {var_smoothing: higher, alpha: higher}
