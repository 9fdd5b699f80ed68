"""What workers run for audits."""
