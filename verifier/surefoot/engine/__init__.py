"""The fast, untrusted search that answers queries."""
