"""Work that runs outside the server process: worker pools and durable audits."""
