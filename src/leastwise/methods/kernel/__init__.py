"""Kernel ridge regression with a Matérn 5/2 kernel: the mean of a Gaussian process."""
