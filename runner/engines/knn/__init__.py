"""Exact k-nearest-neighbours for every K and every split, from as few searches as possible.

docs/knn.md gives the method. Start at `engine`, then `neighbours`, which runs these steps:

1. `scaled`, `pooled` and `text` turn each fold's preprocessing into a `spaces.Space`.
2. `methods` picks a search that finds rows nearby: `search`, `tiles` or `tree`.
3. `ranking` sorts those by each split's own distance, and proves that none is missing.
4. `votes` and `ties` predict for every K, and `assembly` puts the blocks in order.

A *power* is a distance to the power p. A *digest* is what is kept of a block of neighbours.
"""
