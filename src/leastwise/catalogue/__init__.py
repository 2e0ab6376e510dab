"""A record for each method, with its portfolio of settings, and the table of what they cost."""
