"""A small network, and boosted trees, that score applications for a home equity line of credit."""
