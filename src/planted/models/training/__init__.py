"""Building and training the models of an experiment."""
