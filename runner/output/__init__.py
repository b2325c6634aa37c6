"""A job's JobRecord on disk, in the terminal, in the report and in MLflow."""
