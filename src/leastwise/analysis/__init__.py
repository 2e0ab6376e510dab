"""What is learned about a fitted model: its assessment, importances, effects and learning curve."""
