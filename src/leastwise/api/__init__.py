"""The public functions and the objects that they return. This layer only wires the others together."""
