"""What makes a record a portfolio, and how its rows are checked."""
