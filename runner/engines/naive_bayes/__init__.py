"""Naive Bayes: every fold from the sums by class, less those of its held-out rows."""
