name: stratified_kfold
