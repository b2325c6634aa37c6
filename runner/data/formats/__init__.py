"""From a file, or from data in memory, to a `Table` of cells."""
