"""The ONNX reader: a file in, a `ModelFile` out."""

from surefoot.graph.onnx.reader import OnnxFile, read_onnx

__all__ = ["OnnxFile", "read_onnx"]
