"""The words that every layer shares, and the one validator. Imports nothing else of ours."""
