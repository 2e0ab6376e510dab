"""The linear family, on one least-squares core."""
