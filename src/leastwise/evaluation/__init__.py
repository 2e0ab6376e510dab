"""Judging models: metrics, folds, cross-validation and curves. It is handed a function that fits."""
