"""Checks for what would flatter an estimate: columns that give the target away, copied rows and repeated IDs."""
