"""The ONNX reader: a file in, a `ModelFile` out."""

from surefoot.graph.onnx.reader import read_onnx

__all__ = ["read_onnx"]
