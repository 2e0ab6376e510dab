"""An additive model: a curve for each number, an effect for each level, and a table for each of a few pairs."""
