"""Plots. Each takes `ax=` and returns the Axes."""

from leastwise.api.plotting import coefficient_path, fitted_curve, importance, partial_dependence, tree
from leastwise.report.charts.columns import explanation
from leastwise.report.charts.misses import leverage, predicted_vs_actual, qq, residuals
from leastwise.report.charts.settings import bias_variance, learning_curve, validation_curve

__all__ = [
    "bias_variance",
    "coefficient_path",
    "explanation",
    "fitted_curve",
    "importance",
    "learning_curve",
    "leverage",
    "partial_dependence",
    "predicted_vs_actual",
    "qq",
    "residuals",
    "tree",
    "validation_curve",
]
