"""What a job comes to, as the values that every view is made from."""
