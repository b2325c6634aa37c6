"""Files and frames become a Dataset: typed columns with roles, checked."""
