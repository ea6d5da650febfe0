"""Each study puts the core together. Studies do not import one another."""
