"""The main job in order: load, check, search, calibrate and summarise."""
