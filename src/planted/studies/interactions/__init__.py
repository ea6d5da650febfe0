"""Interactions between the spans of a sentence pair: extracted, marked by people, and planted."""
