"""Layer 3: demand and risk, learnt from the past alone, with provenance."""
