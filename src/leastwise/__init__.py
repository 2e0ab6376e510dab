"""Regression: every classical method, compared in seconds."""
