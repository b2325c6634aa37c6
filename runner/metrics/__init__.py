"""Metrics over all folds and candidates at once: predictions in, fold scores out."""
