"""From scores to decisions: the threshold, and the scores of subgroups."""
