"""MLflow as a view of the job folders. MLflow itself is imported only when a run is sent."""
