"""The readable model: which it is, and how it is written."""
