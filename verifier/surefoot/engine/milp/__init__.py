"""Mixed-integer linear programs: one encoding, for any of three solvers."""
