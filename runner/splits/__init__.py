"""The split plan, on scikit-learn's splitters."""
