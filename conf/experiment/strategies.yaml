# @package _global_
# Every strategy on the same rows. Their scores stand side by side with no leader, because the
# luckiest resampling is not a better model. time_series takes the stored order for time.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      cv: holdout,kfold,stratified_kfold,shuffle,loo,lpo,time_series
