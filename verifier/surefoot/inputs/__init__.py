"""Users' tables, other tools' explanations, and drafts of feature files. No certificate depends on these."""
