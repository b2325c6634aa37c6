"""Engines turn a dataset, a plan and a grid into predictions. They never score."""
