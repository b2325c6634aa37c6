"""A job's Result on disk, in the terminal, in the report and in MLflow."""
