"""Generalised linear models without a penalty, with their standard errors and tests."""
