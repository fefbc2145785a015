"""Tensor calls only, on torch or ONNX Runtime."""
