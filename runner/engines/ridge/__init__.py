"""Ridge regression: all folds and penalties from one Gram matrix."""
