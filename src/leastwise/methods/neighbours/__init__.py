"""Methods that predict from the nearest training rows, on one exact search."""
