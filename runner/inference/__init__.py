"""From fold scores to the choice, its intervals and comparisons."""
