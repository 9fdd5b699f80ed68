"""The job for one row of an audit."""
