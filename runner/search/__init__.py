"""scikit-learn's search classes, on the engines."""
