"""The feature file, its rules and units, and tables of points."""
