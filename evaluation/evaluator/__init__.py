"""The independent evaluator: outcomes from evidence, and verdicts from outcomes.

It imports nothing that decides or acts, and never reads a controller's rewards.
"""
