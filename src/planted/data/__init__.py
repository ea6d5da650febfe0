"""Reading corpora, splitting them and planting shortcuts."""
