"""Teach a small network from the trained members, and write it as ONNX."""
