"""Cells to meaning: numbers, dates and categories, settled once for a whole table."""
