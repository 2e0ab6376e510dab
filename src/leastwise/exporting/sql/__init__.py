"""The graph printed as SQL."""
