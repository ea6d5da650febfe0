"""Corpora in which people have marked the words that justify each label."""
