"""Job folders: the record on disk."""
