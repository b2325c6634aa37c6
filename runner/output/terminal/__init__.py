"""What the terminal shows: a job's summary, its plan, and the table that closes a sweep."""
