"""A cluster as a gateway's backing: quotas, suspended Jobs, and pods behind a scheduling gate."""
