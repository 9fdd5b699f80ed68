"""The engine for tree ensembles, and for whatever else is a sum of forests."""
