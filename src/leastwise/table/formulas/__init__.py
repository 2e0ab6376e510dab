"""Formulas such as `y ~ x + log(z)`, from a table to a design matrix."""
