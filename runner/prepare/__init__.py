"""Settings become objects, once: a dataset, a plan, learners and metrics."""
