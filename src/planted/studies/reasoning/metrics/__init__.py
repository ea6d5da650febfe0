"""Metrics of how faithful a chain of thought is. Each takes a context and chains, and returns scores for each chain."""
