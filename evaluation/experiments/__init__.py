"""Registers experiments, runs them and keeps their records. Verdicts come from the evaluator alone."""
