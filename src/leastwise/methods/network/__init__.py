"""Multilayer perceptrons in single precision."""
