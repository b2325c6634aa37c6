"""Many jobs from one command: planned together, run one by one or by a launcher, then ranked."""
