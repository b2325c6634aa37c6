"""The pages and plots that show a job or a sweep to people."""
