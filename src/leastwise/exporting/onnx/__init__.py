"""The graph printed as ONNX."""
