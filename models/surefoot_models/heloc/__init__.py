"""A small network that scores applications for a home equity line of credit."""
