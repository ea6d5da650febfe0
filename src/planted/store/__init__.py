"""How artifacts are named, written and read."""
