"""The compiled parts of the search for plans under tree ensembles."""
