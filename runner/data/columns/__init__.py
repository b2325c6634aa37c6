"""What the cells of each column mean, and what the job does with the column."""
