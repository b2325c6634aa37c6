"""Metrics, selection, intervals and comparison: arrays in, arrays out."""
