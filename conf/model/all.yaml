name: all
members: # each is left out, with a notice, if it does not suit the table or is not installed
  - knn
  - naive_bayes
  - linear
  - {name: svm, max_rows: 20000} # its time grows with the square of the rows
  - tree
  - random_forest
  - gradient_boosting
  - lightgbm
  - xgboost
