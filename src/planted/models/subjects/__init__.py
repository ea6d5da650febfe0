"""Subjects: whatever maps texts to outputs, and outputs to its own decision."""
