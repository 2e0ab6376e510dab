"""What is saved, and all that predicting needs. The fields of its records are part of the file format."""
