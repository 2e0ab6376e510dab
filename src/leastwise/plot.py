"""Plots. Each takes `ax=` and returns the Axes."""

from leastwise.api.plotting import coefficient_path, fitted_curve, importance, partial_dependence, tree
from leastwise.report.charts import (
    bias_variance,
    explanation,
    learning_curve,
    leverage,
    predicted_vs_actual,
    qq,
    residuals,
    validation_curve,
)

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
