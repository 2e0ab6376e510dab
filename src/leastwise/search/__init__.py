"""Trials, the budget, blending, ranking, and which model is saved."""
