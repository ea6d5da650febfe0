"""Training a model away from a cue: the explanation-guided objectives."""
