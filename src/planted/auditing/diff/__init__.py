"""What has changed between two models on the same texts. `planted diff` reports it, and so does a repair."""
