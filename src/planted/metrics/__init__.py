"""Metrics and confidence intervals, as pure functions on arrays and tables."""
