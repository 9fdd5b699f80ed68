"""A typed request for each question. Every door builds one of these, and `surefoot.run` runs it anywhere."""
