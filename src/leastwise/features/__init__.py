"""Steps that turn a table's columns into a method's features, learned from a fold's training rows."""
