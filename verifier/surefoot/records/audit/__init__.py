"""What makes a record an audit, and how its rows are checked."""
