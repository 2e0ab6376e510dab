"""Plots of plain data. Each draws on `ax`, or on a new figure without one, and returns the Axes."""
