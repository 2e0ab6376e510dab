"""A model lowered once to a small graph, which is printed as ONNX or as SQL."""
