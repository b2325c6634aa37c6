# Every key and its default. A file in a group's folder holds its name and what differs.
defaults:
  - _self_
  - dataset: breast_cancer
  - split: 80-20
  - cv: auto
  - model: knn
  - preprocess: standard
  - parallel: local
  - tracking: mlflow
  - experiment: null

dataset:
  path: null # a file, which wins over the bundled set
  test_path: null # a separate test file, in place of split.test
  target: null # a column's name or position
  task: auto
  positive: null
  features: null
  drop: []
  categorical: []
  text: []
  group: null
  time: []
  duplicates: auto
  sep: null
  decimal: null
  header: null
  encoding: null
  na_values: []
  sheet: null
  date_format: null

split: # shares of all rows, or row counts
  test: null
  validation: null
  stratify: true

cv:
  n_splits: 10
  repeats: 1
  shuffle: true
  p: 2
  max_splits: 10000
  gap: 0
  window: null
  column: null # folds given by a column
  splitter: {} # `_target_` names a scikit-learn splitter

k_grid: auto # or 5, [1, 3, 5], 1..50, 1..49:2
ties: share

model:
  estimator: {} # fixed parameters; `_target_` names an estimator of your own
  grid: {} # laid over the grid of the model's recipe
  recipes: {}
  members: []
  simpler: {} # which way each parameter makes the model simpler, for select=one_se

search:
  n: null # a seeded sample of this many candidates; 30 where an axis is a distribution
  race: false # drop the candidates that are clearly behind before the last fold

preprocess:
  text: auto

scoring: [] # accuracy or rmse; the first picks the winner
threshold: null # on the positive class's probability: a number, or tune
cost: # the price of each kind of error, for scoring=cost
  fn: null
  fp: null
subgroups: [] # columns by whose values the scores are also given
final: train # all: refit on every row once the test set is scored
learning_curve: false # training and validation score by number of training rows
permutations: 0 # of the labels, for a permutation test of the whole search
importance: false # of each column, by shuffling it among held-out rows
select: best
nested: 0
seed: 0
n_jobs: -1
engine: auto

parallel:
  address: null

tracking:
  uri: null # MLflow's own environment variables, else outputs/mlflow.db
  experiment: null
  model: false
  predictions: false
  register: null # a name in the model registry

show: [] # folds, all
report: true
output_dir: auto # a new folder under outputs/; null writes nothing
