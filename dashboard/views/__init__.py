"""The pages. Opening one only reads records."""
