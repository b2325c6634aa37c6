name: svm
recipes:
  classification:
    estimator: {_target_: sklearn.svm.SVC}
    grid:
      C: [0.1, 1.0, 10.0, 100.0]
  regression:
    estimator: {_target_: sklearn.svm.SVR}
    grid:
      C: [0.1, 1.0, 10.0, 100.0]
simpler: {C: lower, gamma: lower, degree: lower, epsilon: higher}
