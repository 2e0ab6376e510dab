"""Bytes to cells: every kind of file and frame, as batches of Arrow columns."""
