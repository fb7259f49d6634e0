"""Replays one trace through our controller and its rivals, and reports how they compare."""
