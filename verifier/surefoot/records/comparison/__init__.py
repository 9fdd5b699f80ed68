"""What makes a record a comparison of two models, and how its rows are checked."""
