"""Neural networks as policies: our own in NumPy, and any in ONNX."""
