"""Methods that score pairs of spans, one from each of two texts."""
