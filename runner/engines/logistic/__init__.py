"""Logistic regression: several folds in each pass over the table, warm-started along C."""
