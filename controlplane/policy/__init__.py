"""Layer 4: the eight roles, the Referee, and the baselines that they are compared with."""
