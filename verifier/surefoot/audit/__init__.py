"""Other tools' explanations in; findings, a record that can be verified, and letters out."""
