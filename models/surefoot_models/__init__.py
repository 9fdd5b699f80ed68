"""Bundled networks, and the code that trains them."""
