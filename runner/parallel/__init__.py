"""Cores, workers, Dask and checkpoints."""
