"""How each method takes part in a comparison: what it fits on a fold, and what that costs.

Costs are nominal seconds on one core. They rank and divide work; they never come from the clock.
"""
