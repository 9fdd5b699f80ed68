"""What the server leaves to its workers, and the durable audits that it sees through."""
