"""Advice and control, on the lab cluster."""
