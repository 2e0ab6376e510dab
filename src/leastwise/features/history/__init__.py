"""Columns made of each series' own past, using only what was known at a forecast's origin."""
