"""Layer 2: the replay model, and the multi-tenant simulator with its scenarios and faults."""
