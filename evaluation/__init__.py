"""Layers 5 and 6: search, replay reports, the independent evaluator, and the learning environments."""
