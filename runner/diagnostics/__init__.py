"""Questions about a finished search: would more rows help, is it chance, which columns matter."""
