"""Decision trees that explain a whole policy, with each leaf proved against the network."""
