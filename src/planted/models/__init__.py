"""Classifiers behind one interface, and their training."""
