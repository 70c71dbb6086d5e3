"""`check`: the faults of a rule base."""
