"""The main job: compare methods, blend them, and say how far to trust the result."""
