"""Rows in groups: fixed effects that are absorbed, and clusters."""
