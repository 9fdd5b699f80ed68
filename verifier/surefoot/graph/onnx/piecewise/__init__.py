"""Tensors whose elements each depend on one value, or on a few, piece by piece: bins, look-ups and transforms."""
