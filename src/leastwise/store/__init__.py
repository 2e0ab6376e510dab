"""The model file: versioned, data only, and checked when it is loaded."""
