"""Networks, the ONNX reader, and the one question that is asked of them."""
