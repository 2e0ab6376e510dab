"""A table with its folds, and the data that each fold gives to a method."""
