"""Verified shortcut runs, for any study that needs a known answer: plant, train, verify, explain."""
