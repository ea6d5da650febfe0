"""Metrics of how faithful a chain of thought is."""
