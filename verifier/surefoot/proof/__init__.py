"""Certificates and their checker. Nothing here imports the engine, a solver or numba."""
