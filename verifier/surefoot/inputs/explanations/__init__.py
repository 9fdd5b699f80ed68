"""Other tools' explanations, each read into an item beside its applicant."""
