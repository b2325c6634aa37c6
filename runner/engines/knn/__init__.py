"""Exact k-nearest-neighbours for every K and every split, from as few searches as possible."""
