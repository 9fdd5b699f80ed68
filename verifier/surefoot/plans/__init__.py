"""Plans: cheap moves that a person can make, proved to reach the target under noise."""
