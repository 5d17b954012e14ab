"""Text normalization, tokenization and clause splitting."""
