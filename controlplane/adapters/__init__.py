"""Layer 1: everything that reads from, or writes to, the world outside."""
