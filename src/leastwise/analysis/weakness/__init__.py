"""The groups of rows, by one or two columns, in which a model is reliably worse."""
