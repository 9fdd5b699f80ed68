"""What the service keeps, in SQLite or PostgreSQL: models, audits, certificates and API keys."""
