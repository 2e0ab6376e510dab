"""A study of a table that is too large to hold."""
