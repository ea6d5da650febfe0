"""Planted shortcuts: their kinds, and how they are planted, trained and verified."""
