"""Methods that learn an embedding of the rows, cut it into cells, and predict from the rows of a cell."""
