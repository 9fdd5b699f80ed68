"""What each kind of claim means: a claim goes in, a query comes out. Engine and checker share it."""
