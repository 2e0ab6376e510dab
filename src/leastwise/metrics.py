"""Measures of error. Each takes `(actual, predicted, sample_weight=None)`, and is NaN where it is undefined."""

from leastwise.evaluation.metrics import adjusted_r2, mae, mse, pearson, r2, rmse

__all__ = ["adjusted_r2", "mae", "mse", "pearson", "r2", "rmse"]
