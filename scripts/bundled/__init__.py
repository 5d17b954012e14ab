"""Build the bundled networks from a corpus of reviews."""
