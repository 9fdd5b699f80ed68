"""Proofs that explanations of ReLU networks survive noise."""
